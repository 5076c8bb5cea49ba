import logging

from roundtrip_audit.notices import collected_notices, quiet


def test_a_notice_is_kept_but_not_shown_while_quiet(caplog):
    reader = logging.getLogger("roundtrip_audit.readers.pairs")
    with quiet(), collected_notices() as notices:
        reader.warning("The columns look swapped")
    reader.warning("Heard again")
    assert (notices, caplog.messages) == (["The columns look swapped"], ["Heard again"])
