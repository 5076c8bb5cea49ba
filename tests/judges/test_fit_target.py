"""`fit --to` replaces only coefficients."""

from pathlib import Path

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.embedded.blend import SHIPPED
from roundtrip_audit.judges.embedded.fitting import fit_files


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("original,reconstruction,label\n", "holds no coefficients"),
        ('{"format": "pairs", "version": 1}', "holds no coefficients"),
        ((SHIPPED / "any.json").read_text(), "absent.csv does not exist"),
    ],
    ids=["a table", "another artifact", "coefficients"],
)
def test_the_fit_starts_only_if_it_would_replace_coefficients(content, cause):
    Path("target").write_text(content)
    with pytest.raises(AuditError, match=cause):
        fit_files(["absent.csv"], Path("target"), load_config(), None)
    assert Path("target").read_text() == content
