sources += files(
  'attr_name.c',
  'format.c',
  'header.c',
  'json_fields.c',
  'sample.c',
  'sideband.c',
  'timeline.c',
  'timeline_entry.c',
  'topology_json.c',
  'write/synth.c',
)
