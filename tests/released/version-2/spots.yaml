format_version: 2
kind: spots
size_px: [16, 16]
spots:
- name: a
  at: [6.0, 7.0]
  radius_px: 1.0
- name: b
  at: [2.0, 2.0]
  radius_px: 1.0
- name: c
  at: [9.0, 13.0]
  radius_px: 1.0
as_saved: crc32 f293ad5e
