"""Model names, presets and seats."""
