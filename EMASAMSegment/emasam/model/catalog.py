"""The released SAM 2.1 models and their downloads. Imports without torch, so that Slicer can list them."""

from dataclasses import dataclass

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Release:
    name: str
    revision: str
    config: str
    """The `sam2` package's description of the architecture."""
    megabytes: int

    @property
    def repository(self) -> str:
        return f"facebook/sam2.1-hiera-{self.name}"


RELEASES = {
    release.name: release
    for release in (
        Release("tiny", "de431c4043854a71d8101e17995dfe596bf101a5", "sam2.1_hiera_t.yaml", 156),
        Release("small", "ee5bba1d82bb8749febdf90f45e84b687142ba03", "sam2.1_hiera_s.yaml", 184),
        Release("base-plus", "b7320756a13354e7530a63935656d35b2f91a290", "sam2.1_hiera_b+.yaml", 323),
        Release("large", "665f8e2ad61cf5f53d65644ff27c8ee525124610", "sam2.1_hiera_l.yaml", 898),
    )
}
