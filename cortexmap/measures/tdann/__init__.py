"""TDANN's own definitions (Margalit et al. 2023), so that a number can stand beside theirs.

Their constants and quirks are kept on purpose: docs/protocol-tdann.md lists them. Positions are
(units, 2) as x, y in TDANN's mm, and start at 0.
"""
