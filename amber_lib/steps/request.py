"""What a user asks for, with the hashes that tell it from any other request. Each file is hashed once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from amber_lib import __version__
from amber_lib.data.readers.sources import fingerprint
from amber_lib.models.trust import Trust
from amber_lib.models.user_code import source_fingerprint
from amber_lib.settings import Settings
from amber_lib.settings.values import MODEL_SETTINGS, is_keras_model, is_label_file, is_model_file, is_object
from amber_lib.steps import steps_of
from amber_lib.steps.objects import describe_object
from amber_lib.steps.step import digest


@dataclass(frozen=True)
class Request:
    """Settings that the user gave in this very command or call.

    Attributes:
        settings: They can be stored, so a model that was given as a Python object is only described.
        objects: Those objects, by the name of their setting.
        data: Where to read the table. For a table in memory this is a scratch file, and `settings.data` a mere name.
        fingerprints: The hash of the table, and then of each other file that the settings name.
    """

    settings: Settings
    objects: dict[str, Any]
    data: str
    fingerprints: list[str]
    trust: Trust

    @classmethod
    def of(
        cls,
        settings: Settings,
        *,
        data: str | None = None,
        data_fingerprint: str | None = None,
        trust: Trust | None = None,
    ) -> Request:
        """By default the modules that `settings` name are trusted. Give `data_fingerprint` if it is known already."""
        data = data or settings.data
        models = {name: getattr(settings, name) for name in MODEL_SETTINGS}
        objects = {name: model for name, model in models.items() if is_object(model)}
        files = [model for model in models.values() if is_model_file(model)]
        if is_label_file(settings.target):
            files.append(settings.target)
        return cls(
            settings=settings.model_copy(update={name: describe_object(model) for name, model in objects.items()}),
            objects=objects,
            data=data,
            fingerprints=[data_fingerprint or fingerprint(data), *map(fingerprint, files)],
            trust=trust or Trust.of(settings.code_modules()),
        )

    @property
    def live_settings(self) -> Settings:
        """The settings with the Python objects in their places."""
        return self.settings.model_copy(update=self.objects)

    @cached_property
    def run_key(self) -> str:
        """A hash that is equal for two runs with the same result: of the files, the settings and any named module."""
        sources = [source_fingerprint(module) for module in self.settings.code_modules()]
        return digest([__version__, self.fingerprints, sources, self.settings.model_dump(exclude={"data"})])

    @property
    def input_keys(self) -> list[str]:
        """What the first step has in place of earlier steps' keys."""
        # An existing Keras model has a fixed input, which the encoding must suit.
        fixed_inputs = [name for name in MODEL_SETTINGS if is_keras_model(getattr(self.live_settings, name))]
        return [*self.fingerprints, *fixed_inputs]

    def step_keys(self) -> dict[str, str]:
        """The key that each step of a whole run will have."""
        keys: dict[str, str] = {}
        for step in steps_of("run"):
            keys[step.name] = step.key(self.settings, [keys[kind.STEP] for kind in step.inputs] or self.input_keys)
        return keys

    def with_settings(self, **changes: Any) -> Request:
        """The same request with other values for some settings that name no file."""
        return replace(self, settings=self.settings.model_copy(update=changes))
