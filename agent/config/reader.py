"""Read a config file. YAML is imported only once there is one."""

from pathlib import Path

from agent.errors import ConfigError

MAX_BYTES = 256 * 1024


def load[Settings](path: Path | None, kind: type[Settings]) -> Settings:
    """Without a path, the defaults. Paths in the file may start with $VARIABLE or be relative to it."""
    return _parse(path, _read(path), kind) if path else kind()


class ConfigFile[Settings]:
    """The config of a service, which reads it again at each reload."""

    def __init__(self, path: Path | None, kind: type[Settings]) -> None:
        self._path, self._kind, self._had_content = path, kind, False

    def load(self) -> Settings:
        if not self._path:
            return self._kind()
        content = _read(self._path)
        if self._had_content and not content:
            raise ConfigError(f"{self._path}: is empty, as while an editor saves it; for defaults write {{}}")
        self._had_content = bool(content)
        return _parse(self._path, content, self._kind)


def has_section(path: Path | None, name: str) -> bool:
    from agent.config.parsing import sections

    return path is not None and name in sections(path, _read(path))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path}: a config may have {MAX_BYTES // 1024} KiB at most")
    return content


def _parse[Settings](path: Path, content: bytes, kind: type[Settings]) -> Settings:
    from agent.config.parsing import parse

    return parse(path, content, kind)
