"""The benchmark behind docs/speed.md. Run it with scripts/benchmark."""
