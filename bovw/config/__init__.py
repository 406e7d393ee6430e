"""From presets, YAML files and flags to checked objects."""
