"""The jobs that commands and YAML files run: from paths and settings to files and a result."""
