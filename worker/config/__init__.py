"""Settings, config.toml and stored keys."""
