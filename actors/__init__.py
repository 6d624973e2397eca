"""The actors that turn events into notifications. No actor imports another."""
