"""Every object name and stored format, and the leases."""
