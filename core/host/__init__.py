"""The far side of the seam. It needs only the standard library, so it can be copied to any machine."""
