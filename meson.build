project('blazebvd', version: '0.1.0', license: 'MIT OR Apache-2.0', meson_version: '>= 1.0')

dependency('gstreamer-video-1.0', version: '>= 1.20')

cargo_env = environment({'CARGO_TARGET_DIR': meson.current_build_dir() / 'target'})
if get_option('onnxruntime') != ''
  cargo_env.set('BLAZEBVD_ORT_PATH', get_option('onnxruntime'))
endif

custom_target(
  'plugin',
  output: 'libgstblazebvd.so',
  command: [
    find_program('scripts/cargo-build'),
    find_program('cargo'),
    files('Cargo.toml'),
    '@OUTPUT@',
  ],
  env: cargo_env,
  # Only cargo knows what is out of date.
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)
