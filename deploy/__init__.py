"""What sets metagate up on a trading host: the first config, and the service that runs it."""
