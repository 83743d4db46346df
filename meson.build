project('blazebvd', version: '0.1.0', license: 'MIT OR Apache-2.0', meson_version: '>= 1.0')

gstreamer = dependency('gstreamer-1.0', version: '>= 1.20')
dependency('gstreamer-video-1.0')
dependency('gstreamer-app-1.0')

prefix = get_option('prefix')
plugin_dir = get_option('libdir') / 'gstreamer-1.0'
# GStreamer does not look in /usr/local.
if prefix in ['/usr', '/usr/local']
  plugin_dir = gstreamer.get_variable('pluginsdir')
endif

runtime = get_option('onnxruntime')
cargo_env = environment({'CARGO_TARGET_DIR': meson.current_build_dir() / 'target'})
if runtime in ['onnxruntime', 'onnxruntime-gpu']
  runtime_dir = prefix / get_option('libdir') / 'blazebvd'
  fetched = meson.current_build_dir() / 'onnxruntime'
  run_command(find_program('scripts/fetch-onnxruntime'), runtime, fetched, check: true)
  install_subdir(fetched, install_dir: runtime_dir, strip_directory: true)
  cargo_env.set('BLAZEBVD_ORT_PATH', runtime_dir / 'libonnxruntime.so')
elif runtime != 'system'
  cargo_env.set('BLAZEBVD_ORT_PATH', runtime)
endif

custom_target(
  'cargo',
  output: ['libgstblazebvd.so', 'blazebvd'],
  command: [find_program('scripts/cargo-build'), find_program('cargo'), files('Cargo.toml'), '@OUTDIR@'],
  env: cargo_env,
  # Only cargo knows what is out of date.
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: [plugin_dir, get_option('bindir')],
)
