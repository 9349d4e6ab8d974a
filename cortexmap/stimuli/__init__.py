"""Gratings, image folders and contrasts.

Nothing is imported here, so that a battery can use contrasts without loading Pillow.
"""
