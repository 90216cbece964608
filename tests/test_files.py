import pytest

from rma.files import code_digest

SOURCE = """\
class Gait:
    pass
def cost(speed, *, weight=0, name=None):
    label = f"{name!r:>{weight}} at {speed:.2f} " "m/s²"
    return {**speed, None: -weight, "": label}
"""
REWORDED = '''\
"""A module's docstring."""
class Gait:
    """A class's."""
def cost(
    speed, *, weight=0, name=None,  # A comment.
):
    """A function's."""
    label = (f'{name!r:>{weight}} at {speed:.2f} m/s²')
    """An attribute's."""
    return {**speed, None: -weight, '': label}
'''


@pytest.mark.parametrize("source", [REWORDED, SOURCE.replace("\n", "\r\n"), "\ufeff" + SOURCE])
def test_comments_docstrings_and_formatting_leave_the_digest_alone(source):
    assert code_digest(source) == code_digest(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("weight=0", "weight=0.0"),
        ("weight=0", "weight=False"),
        ("weight=0", "weight='0'"),
        ("name=None", "name"),
        ("*, ", ""),
        ("-weight", "+weight"),
        ("!r", "!s"),
        (".2f", ".3f"),
        ("    return", "return"),
    ],
)
def test_any_change_of_code_changes_the_digest(old, new):
    assert code_digest(SOURCE.replace(old, new)) != code_digest(SOURCE)


def test_the_digest_that_runs_have_stored_stays_the_same():
    assert code_digest(SOURCE).startswith("4628445978b66388")
