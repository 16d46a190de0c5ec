configure_file(output: 'config.h', configuration: config)

# From the lowest layer up; scripts/check-layers holds the rule.
sources = []
foreach layer : ['base', 'sys', 'perfdata', 'symbols', 'tasks', 'profile', 'capture', 'view', 'export', 'cmd']
  subdir(layer)
endforeach

core_library = static_library('percore-core', sources, dependencies: dependencies)
core = declare_dependency(
  link_with: core_library,
  include_directories: include_directories('.'),
  dependencies: dependencies,
)
