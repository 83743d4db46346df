//! Whose buffers are held, and for how long.

use gst::prelude::*;

use crate::rig::*;

fn pool(most: u32) -> gst::BufferPool {
    let (info, pool) = (small(), gst::BufferPool::new());
    let mut config = pool.config();
    config.set_params(Some(&info.to_caps().unwrap()), info.size() as u32, 0, most);
    pool.set_config(config).unwrap();
    pool.set_active(true).unwrap();
    pool
}

fn take(pool: &gst::BufferPool) -> gst::Buffer {
    let at_once = gst::BufferPoolAcquireParams::with_flags(gst::BufferPoolAcquireFlags::DONTWAIT);
    pool.acquire_buffer(Some(&at_once)).expect("the element has given a buffer back")
}

#[test]
fn a_small_pool_is_never_starved() {
    let (rig, given) = (Rig::new("", &small()), frames(&small(), 0..20));
    let pool = pool(2);
    for (number, frame) in (0..).zip(&given) {
        let mut buffer = stamped(take(&pool), number);
        buffer.make_mut().copy_from_slice(0, &bytes(frame)).unwrap();
        rig.push([buffer]);
    }
    assert!(rig.process(&[]).iter().map(bytes).eq(Rig::new("", &small()).process(&given).iter().map(bytes)));
    pool.set_active(false).unwrap();
}

#[test]
fn a_parent_buffer_is_not_kept_alive() {
    let rig = Rig::new("mode=fast", &small());
    let pool = pool(1);
    for mut buffer in frames(&small(), 0..12) {
        gst::ParentBufferMeta::add(buffer.make_mut(), &take(&pool));
        rig.push([buffer]);
    }
    assert_eq!(rig.process(&[]).len(), 12);
    pool.set_active(false).unwrap();
}

#[test]
fn inputs_are_never_written_and_are_given_back_on_request() {
    let (rig, given) = (Rig::new("", &small()), frames(&small(), 0..12));
    rig.push(given.clone());
    rig.feed.peer_query(&mut gst::query::Allocation::new(Some(&small().to_caps().unwrap()), true));
    assert_eq!(rig.buffers().len(), 4, "the others keep their look-ahead");
    assert!(!given[11].is_writable());
    rig.feed.peer_query(&mut gst::query::Drain::new());
    assert_eq!(rig.buffers().len(), 8);
    assert!(given.iter().all(gst::Buffer::is_writable));
    assert!(given.iter().map(bytes).eq(frames(&small(), 0..12).iter().map(bytes)));
}

#[test]
fn a_short_buffer_is_an_error_that_says_so() {
    let rig = Rig::new("mode=fast", &small());
    let mut buffer = gst::Buffer::from_mut_slice(vec![0; small().size()]);
    let (flags, format) = (gst_video::VideoFrameFlags::empty(), gst_video::VideoFormat::I420);
    gst_video::VideoMeta::add(buffer.make_mut(), flags, format, 64, 48).unwrap();
    buffer.make_mut().set_size(4000);
    assert_eq!(rig.feed.push(buffer), Err(gst::FlowError::Error));
    assert!(rig.error().contains("does not hold a 64x48 I420 frame"));
}
