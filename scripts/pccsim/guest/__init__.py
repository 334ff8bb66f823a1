"""What the guest is given, and what it gives back."""
