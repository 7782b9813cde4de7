# Queues and tuning: see docs/configuration.md.
queues: {}
