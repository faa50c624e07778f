"""The three GANs, and their losses.

Images are (batch, 2, rows, columns): ln(1 + range) and brightness, with 0 in the empty pixels.

The thesis leaves much open, and only proposes the style CycleGAN. Here, no network has a norm, a
generator never alters an empty pixel, and a critic is trained on the logit of each patch, with a
little noise added. A CycleGAN calls a pixel snow if it moves it away by more than a threshold,
which Otsu's rule sets on the snowy training scans.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from desnow.papers.networks.generator import Discriminator, Generator

_CHANNELS = 2  # Range and intensity.
_USUAL_PIXEL = (2.7, 1.5)  # ln(1 + range) and ln(1 + intensity), which centre the input.
_CLOSED_GATE = -1.0  # A bias on the logit, so that an untrained mask is mostly off.
_BLUR = (0.1, 0.5)  # Keeps a critic to the snow, and off details that no generator gets right.
_NEGLIGIBLE = 5e-4  # Pushed on below this, a gate would shut too far ever to open again.

Losses = dict[str, Tensor]


def filled(image: Tensor) -> Tensor:
    return image[:, :1] > 0


def _pixel(values: tuple[float, float], like: Tensor) -> Tensor:
    """Made on the device, since a copy from the CPU would wait for all of a GPU's queued work."""
    return torch.cat([like.new_full((1, 1, 1, 1), value) for value in values], dim=1)


def _usual(image: Tensor) -> Tensor:
    return _pixel(_USUAL_PIXEL, image)


def _centred(image: Tensor, shown: Tensor) -> Tensor:
    return (image - _usual(image)) * shown


def _size(values: Tensor) -> Tensor:
    """The L1 loss."""
    return (values.abs() - _NEGLIGIBLE).relu().mean()


def _seen(image: Tensor, shown: Tensor) -> Tensor:
    """What a critic gets."""
    noise = torch.randn_like(image) * _pixel(_BLUR, image)
    return _centred(image + noise, shown)


def critic_loss(critic: Discriminator, real: Tensor, fake: Tensor, shown: Tensor) -> Tensor:
    """Binary cross-entropy. Both images show the same pixels, so that empty ones are no clue."""
    on_real, on_fake = critic(torch.cat([_seen(real, shown), _seen(fake, shown)])).chunk(2)
    return (softplus(-on_real).mean() + softplus(on_fake).mean()) / 2


def _contest(critic: Discriminator, real: Tensor, fake: Tensor, shown: Tensor) -> Losses:
    """Each side's loss reaches its own weights alone, so one optimiser serves both."""
    frozen = {name: weights.detach() for name, weights in critic.named_parameters()}
    return {
        "adversarial": softplus(-functional_call(critic, frozen, _seen(fake, shown))).mean(),
        "critic": critic_loss(critic, real, fake.detach(), shown),
    }


def _summed(*parts: Losses) -> Losses:
    return {name: torch.stack([part[name] for part in parts]).sum() for name in parts[0]}


class Gan(nn.Module, ABC):
    penalties: ClassVar[dict[str, float]]
    """The weight of each loss other than the adversarial one and the critics'."""
    threshold: Tensor
    """The retreat in ln(1 + range) beyond which a pixel is snow."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.clear_critic = Discriminator(_CHANNELS, depth, width)
        self.register_buffer("threshold", torch.tensor(0.1))

    @abstractmethod
    def correction(self, image: Tensor) -> Tensor:
        """What must be added to an image to clear it. Empty pixels get 0."""

    @abstractmethod
    def losses(self, snowy: Tensor, clear: Tensor) -> Losses:
        """For two batches of one shape, which are not pairs."""

    def forward(self, image: Tensor) -> Tensor:
        """Each pixel's logit of being snow."""
        retreat = self.correction(image)[:, :1]
        return 2 * torch.log(retreat.clamp(min=1e-6) / self.threshold)


class CycleGan(Gan):
    penalties: ClassVar = {"cycle": 10.0}

    def __init__(self, depth: int, width: int) -> None:
        super().__init__(depth, width)
        self.snow_critic = Discriminator(_CHANNELS, depth, width)
        self.to_clear = Generator(_CHANNELS, _CHANNELS, depth, width, 0, norm=False)
        self.to_snowy = Generator(_CHANNELS, _CHANNELS, depth, width, 0, norm=False)

    @staticmethod
    def _paint(generator: Generator, image: Tensor, shown: Tensor) -> Tensor:
        painted: Tensor = generator(_centred(image, shown))
        return (painted + _usual(image)) * shown

    def correction(self, image: Tensor) -> Tensor:
        return self._paint(self.to_clear, image, filled(image)) - image

    def losses(self, snowy: Tensor, clear: Tensor) -> Losses:
        in_snowy, in_clear = filled(snowy), filled(clear)
        cleared = self._paint(self.to_clear, snowy, in_snowy)
        snowed = self._paint(self.to_snowy, clear, in_clear)
        return _summed(
            _contest(self.clear_critic, clear, cleared, in_snowy & in_clear)
            | {"cycle": _size(self._paint(self.to_snowy, cleared, in_snowy) - snowy)},
            _contest(self.snow_critic, snowy, snowed, in_snowy & in_clear)
            | {"cycle": _size(self._paint(self.to_clear, snowed, in_clear) - clear)},
        )


class MaskedGan(Gan):
    penalties: ClassVar = {"identity": 10.0, "mask": 5.0}

    def __init__(self, depth: int, width: int) -> None:
        super().__init__(depth, width)
        self.masker = Generator(_CHANNELS, 1, depth, width, 0, norm=False)
        self.painter = Generator(2 * _CHANNELS + 1, _CHANNELS, depth, width, 0, norm=False)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.masker(_centred(image, filled(image)))
        return logits

    def _mask_and_correction(self, image: Tensor) -> tuple[Tensor, Tensor]:
        centred, mask = _centred(image, filled(image)), self(image).sigmoid() * filled(image)
        painted = self.painter(torch.cat([centred * mask, centred * (1 - mask), mask], dim=1))
        return mask, mask * (painted - centred)

    def correction(self, image: Tensor) -> Tensor:
        return self._mask_and_correction(image)[1]

    def losses(self, snowy: Tensor, clear: Tensor) -> Losses:
        masks, corrections = self._mask_and_correction(torch.cat([snowy, clear]))
        of_snowy, of_clear = corrections.chunk(2)
        shown = filled(snowy) & filled(clear)
        return _contest(self.clear_critic, clear, snowy + of_snowy, shown) | {
            "identity": _size(of_clear),
            "mask": _size(masks.chunk(2)[1]),
        }


class StyleCycleGan(Gan):
    penalties: ClassVar = {
        "cycle": 2.0,
        "identity": 30.0,
        "code consistency": 1.0,
        "code size": 3.5,
    }

    def __init__(self, depth: int, width: int) -> None:
        super().__init__(depth, width)
        self.snow_critic = Discriminator(_CHANNELS, depth, width)
        self.to_clear = Generator(_CHANNELS, 1 + _CHANNELS, depth, width, 0, norm=False)
        self.to_snowy = Generator(2 * _CHANNELS + 1, 1 + _CHANNELS, depth, width, 0, norm=False)

    @staticmethod
    def _gated(output: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        """A gate for each pixel, and what it lets through. Changing nothing is then easy.

        The step along the ray is never negative: snow lies before what it hides.
        """
        opening, step, brightness = output.float().chunk(3, dim=1)
        gate = (opening + _CLOSED_GATE).sigmoid() * shown
        return gate, gate * torch.cat([softplus(step), brightness], dim=1)

    def _separate(self, image: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        """The correction, and the code: where the snow is, and what it did there."""
        gate, correction = self._gated(self.to_clear(_centred(image, shown)), shown)
        return correction, torch.cat([gate, correction], dim=1)

    def _snow_on(self, image: Tensor, code: Tensor, shown: Tensor) -> Tensor:
        output = self.to_snowy(torch.cat([_centred(image, shown), code], dim=1))
        return image - self._gated(output, shown)[1]

    def correction(self, image: Tensor) -> Tensor:
        return self._separate(image, filled(image))[0]

    def losses(self, snowy: Tensor, clear: Tensor) -> Losses:
        both = torch.cat([snowy, clear])
        in_snowy, in_clear = filled(both).chunk(2)
        corrections, codes = self._separate(both, filled(both))
        (of_snowy, of_clear), code = corrections.chunk(2), codes.chunk(2)[0]
        cleared = snowy + of_snowy
        snowy_again, snowed = self._snow_on(
            torch.cat([cleared, clear]), code.repeat(2, 1, 1, 1), filled(both)
        ).chunk(2)
        of_snowed, code_again = self._separate(snowed, in_clear)
        return _summed(
            _contest(self.clear_critic, clear, cleared, in_snowy & in_clear)
            | {"cycle": _size(snowy_again - snowy)},
            _contest(self.snow_critic, snowy, snowed, in_snowy & in_clear)
            | {"cycle": _size(snowed + of_snowed - clear)},
        ) | {
            "identity": _size(of_clear),
            "code consistency": _size(code_again - code * in_clear),
            "code size": _size(codes),
        }


GANS: dict[str, type[Gan]] = {
    "cyclegan": CycleGan,
    "masked-gan": MaskedGan,
    "style-cyclegan": StyleCycleGan,
}
