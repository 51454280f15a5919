"""EDM (Karras et al. 2022): Gaussian diffusion with its own preconditioning, noise distribution and sampler."""

import math

from methods.base import Sampler, check_between
from methods.domain import Domain
from methods.gaussian_vp import GaussianVP


class EDM(GaussianVP):
    """y = z_0 + ς ε is VP's state divided by √α, with ς² = 1/SNR, so all of VP's mathematics applies."""

    def __init__(
        self,
        domain: Domain,
        prediction: str = "edm",
        weighting: str = "edm",
        sigma_min: float = 0.002,
        sigma_max: float = 80.0,
    ) -> None:
        super().__init__(domain, prediction, weighting)
        check_between("sigma_min", sigma_min, 1e-4, 0.1)
        check_between("sigma_max", sigma_max, 2, 1000)
        self.sample_time, self.noisy_time = 2 * math.log(sigma_min), 2 * math.log(sigma_max)
        if not domain.discrete:
            self.clean_time = self.sample_time

    def samplers(self) -> dict[str, Sampler]:
        others = super().samplers()
        return {"heun": others.pop("heun"), **others}
