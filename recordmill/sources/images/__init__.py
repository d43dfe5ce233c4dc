"""Folders of images, with their labels."""
