"""Sequencer each claimed event into inbox rows, deliveries and skip reasons, a page at a time."""
