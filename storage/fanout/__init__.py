"""Events, what fan-out must know about them, and the pages that it commits."""
