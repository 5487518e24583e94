"""The catalog: one TOML file a family."""
