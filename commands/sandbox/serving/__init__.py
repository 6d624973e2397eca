"""What the stand-ins are built from: listeners, HTTP and strict readers."""
