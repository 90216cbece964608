"""A task whose worlds draw from the table of factors, so that sweeps can hold any one of them."""

from collections.abc import Mapping
from pathlib import Path

from envs.errors import InputError, unknown
from envs.factors.row import Factor
from envs.settings import shipped_names
from envs.tasks.task import Task
from envs.world import World
from envs.worlds import WORLDS


class FactorTask(Task):
    world: World
    worlds_folder = WORLDS
    aliases: Mapping[str, str] = {}
    """Its own worlds, where they take the place of `train`, `test` or another of the walk's."""
    sweep_world = "nominal"
    """Where the other factors come from while one is swept."""
    ranking_world = "harsh"
    """Whose effects are ranked, by the sum of the metrics in `ranked_by`."""
    ranked_by: tuple[str, ...] = ("reward",)

    @property
    def factors(self) -> dict[str, Factor]:
        """Those of the table that act on it."""
        return self.world.table

    @property
    def world_names(self) -> list[str]:
        return shipped_names(self.worlds_folder, ".toml")

    def factor(self, name: str, key: str) -> Factor:
        """`key` says where the user wrote the name."""
        if name not in self.factors:
            raise InputError(f"{key}: {unknown('factor', name, self.factors)}")
        return self.factors[name]

    def fitted(self, world: World) -> World:
        """With its ranges as they are for this task's robot."""
        return world

    def world_name(self, name: str | Path) -> str:
        return super().world_name(self.aliases.get(str(name), name))
