"""Connecting changes the whole process, so these tests have one of their own."""
