"""The measured gates' scales, for the report."""

from roundtrip_audit.gates.measured import MEASURES as MEASURES
