"""Gratings, image folders and contrasts."""
