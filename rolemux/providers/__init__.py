"""Every vendor behind one protocol."""
