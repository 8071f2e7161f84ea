project('zlib', 'c', version: '1.3.2', license: 'Zlib', default_options: ['warning_level=0'])

sources = []
foreach name : '''adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast
                  inflate inftrees trees uncompr zutil'''.split()
  sources += name + '.c'
endforeach

zlib_dep = declare_dependency(
  link_with: static_library('z', sources, c_args: '-DHAVE_UNISTD_H'),
  include_directories: include_directories('.', is_system: true),
)
