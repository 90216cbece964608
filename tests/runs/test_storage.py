from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.errors import InputError
from rma.files import staged, write_text
from rma.runs import arrays
from rma.runs.phase import PhaseFolder

STATE = {"w": jnp.arange(6.0).reshape(2, 3), "empty": jnp.zeros((4, 0)), "n": jnp.int32(3)}


def damage(folder):
    for file in folder.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:10])


def test_a_checkpoint_comes_back_as_host_arrays_and_names_no_device(tmp_path):
    arrays.save(tmp_path, 7, STATE, keep=1)
    loaded = arrays.load(tmp_path / "7", STATE)
    for name, value in STATE.items():
        assert type(loaded[name]) is np.ndarray
        np.testing.assert_array_equal(loaded[name], value, strict=True)
    assert not list(tmp_path.rglob("_sharding"))


def test_a_checkpoint_of_another_shape_is_refused(tmp_path):
    arrays.save(tmp_path, 7, STATE, keep=1)
    with pytest.raises(InputError, match=r"w needs shape \(5,\), not shape \(2, 3\)"):
        arrays.load(tmp_path / "7", {"w": jnp.zeros(5)})


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    folder = PhaseFolder(tmp_path)
    for steps in (9, 10, 11):
        folder.save_checkpoint(steps, jax.tree.map(lambda x, s=steps: x + s, STATE), [])
    assert folder.checkpoint_steps == [10, 11]
    damage(tmp_path / "checkpoints" / "11")
    steps, state = folder.load_checkpoint(STATE)
    assert (steps, state["n"]) == (10, 13)
    damage(tmp_path / "checkpoints" / "10")
    with pytest.raises(InputError, match=r"every checkpoint in .* is damaged"):
        folder.load_checkpoint(STATE)


def test_one_process_trains_a_folder_at_a_time(tmp_path):
    folder = PhaseFolder(tmp_path / "teacher")
    with folder.locked(), pytest.raises(InputError, match="another process"), folder.locked():
        pass
    with folder.locked():
        pass


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(OSError, match="disk full"), staged(tmp_path / "a.txt") as scratch:
        scratch.write_text("ne")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize("kind", ["checkpoints", "weights"])
def test_what_training_prunes_during_a_read_gives_way_to_what_is_newer(kind, monkeypatch, capsys):
    folder = PhaseFolder(Path())

    def save(steps):
        keep = 2 if kind == "checkpoints" else 1
        arrays.save(Path(kind), steps, STATE | {"n": jnp.int32(steps)}, keep)

    def overtaken(path, *rest, load=arrays.load):
        if path.name == "1":
            save(2)
            save(3)
        return load(path, *rest)

    save(1)
    monkeypatch.setattr(arrays, "load", overtaken)
    read = folder.load_weights(STATE) if kind == "weights" else folder.load_checkpoint(STATE)[1]
    assert read["n"] == 3 and "damaged" not in capsys.readouterr().err
    assert all(path.name.isdecimal() for path in Path(kind).iterdir())
