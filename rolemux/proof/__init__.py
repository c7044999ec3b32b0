"""Approvals as evidence: their digests, their signatures, and matching them to commits."""
