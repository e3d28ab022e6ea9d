from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from fogline.errors import FoglineError
from fogline.hardware import Hardware
from fogline.images import read_image, write_image
from fogline.translation.cyclegan import CycleGan, CycleGanConfig, load, save
from fogline.translation.networks import Generator, InstanceNorm, PatchDiscriminator
from fogline.translation.pool import ImagePool
from fogline.translation.training import CycleGanTrainer
from fogline.translation.translate import Translator

CPU = Hardware.choose("cpu", "float32")
PUBLISHED = CycleGanConfig(width=4, blocks=1, crop=32, batch=2, steps=3, pool=2)
VEIL = replace(PUBLISHED, generator="veil", crop=64, reduction=2, identity_weight=0)
both_generators = pytest.mark.parametrize("config", [PUBLISHED, VEIL], ids=["published", "veil"])


def blocks_of_colour(seed, height, width):
    colours = np.random.default_rng(seed).integers(0, 256, (height // 8 + 1, width // 8 + 1, 3), np.uint8)
    return colours.repeat(8, 0).repeat(8, 1)[:height, :width]


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    """Clear and foggy images, one of each smaller than a crop."""
    folder = tmp_path_factory.mktemp("domains")
    for index, size in enumerate([(64, 96), (80, 64), (64, 64), (72, 90), (20, 9)]):
        write_image(folder / "clear" / f"{index}.png", blocks_of_colour(index, *size))
        write_image(folder / "fog" / f"{index}.png", blocks_of_colour(10 + index, *size) // 4 + 150)
    return sorted((folder / "clear").iterdir()), sorted((folder / "fog").iterdir())


def train(domains, config, seed=0, hardware=CPU, log=lambda step, losses: None):
    return CycleGanTrainer(*domains, config, hardware, seed).train(log)


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_full_size_networks_are_the_published_ones():
    with torch.device("meta"):
        assert count(Generator()) == 11_378_179
        assert count(Generator(blocks=6)) == 7_837_699
        assert count(PatchDiscriminator()) == 2_764_737
        assert count(CycleGan(CycleGanConfig())) == 28_285_832


def test_a_patch_is_70_pixels_wide():
    images = torch.randn(1, 3, 256, 256, requires_grad=True)
    scores = PatchDiscriminator(4, normalised=False)(images)
    scores[0, 0, 15, 15].backward()
    assert scores.shape == (1, 1, 30, 30)
    assert images.grad.abs().sum((0, 1, 2)).count_nonzero() == 70


def test_instance_norm_equals_torchs():
    maps = torch.randn(2, 5, 6, 7).to(memory_format=torch.channels_last) * 3 + 1
    torch.testing.assert_close(InstanceNorm()(maps), torch.nn.functional.instance_norm(maps))


def test_joined_passes_give_the_published_losses():
    gan = CycleGan(PUBLISHED)
    source, target = torch.rand(2, 2, 3, 32, 32) * 2 - 1
    losses, as_source, as_target = gan.generator_losses(source, target)
    l1 = torch.nn.functional.l1_loss
    fooled = (gan.target_discriminator(gan.to_target(source)), gan.source_discriminator(gan.to_source(target)))
    expected = {
        "adversarial": sum((scores - 1).square().mean() for scores in fooled),
        "cycle": 10 * (l1(gan.to_source(as_target), source) + l1(gan.to_target(as_source), target)),
        "identity": 5 * (l1(gan.to_source(source), source) + l1(gan.to_target(target), target)),
    }
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-4)


def test_a_full_pool_gives_old_images_half_of_the_time():
    pool = ImagePool(5, np.random.default_rng(0))
    images = torch.arange(400.0).view(-1, 1, 1, 1)
    given = pool(images)
    assert torch.equal(given[:5], images[:5])
    assert 0.4 < (given < images).float().mean() < 0.6
    assert len(given.unique()) > 300
    assert len(pool.images) == 5
    assert torch.equal(ImagePool(0, np.random.default_rng(0))(images), images)


@both_generators
def test_the_seed_decides_the_stored_file(domains, config, tmp_path):
    files = []
    for seed in (0, 0, 1):
        save(train(domains, config, seed), tmp_path / "cyclegan.safetensors")
        files.append((tmp_path / "cyclegan.safetensors").read_bytes())
    assert files[0] == files[1] != files[2]


@both_generators
def test_all_four_networks_learn_under_bfloat16(domains, config):
    hardware = Hardware(torch.device("cpu"), torch.bfloat16)
    before, after = (train(domains, replace(config, learning_rate=rate), hardware=hardware) for rate in (0, 1e-3))
    for old, new in zip(before.children(), after.children(), strict=True):
        assert not torch.equal(next(old.parameters()), next(new.parameters()))


@both_generators
def test_a_stored_cyclegan_translates_any_size_as_it_did(domains, config, tmp_path):
    trained = train(domains, config)
    save(trained, tmp_path / "cyclegan.safetensors")
    first, second = Translator(trained, CPU), Translator(load(tmp_path / "cyclegan.safetensors"), CPU)
    for size in [(1, 1), (2, 131), (37, 50), (64, 64)]:
        image = blocks_of_colour(0, *size)[:, ::-1]
        (translated, weight), (again, same_weight) = first(image), second(image)
        assert translated.shape == image.shape and translated.dtype == np.uint8
        assert np.array_equal(translated, again)
        assert 0 <= weight == same_weight < np.inf


def test_the_veil_starts_as_the_identity():
    image = blocks_of_colour(0, 45, 70)
    assert np.array_equal(Translator(CycleGan(VEIL), CPU)(image)[0], image)


def test_the_veil_learns_fog_and_leaves_edges_in_place(domains):
    logged = []
    config = replace(VEIL, width=8, steps=120, learning_rate=1e-3, cycle_weight=2)
    trained = train(domains, config, log=lambda step, losses: logged.append((step, set(losses))))
    clear = read_image(domains[0][0])
    foggy, _ = Translator(trained, CPU)(clear)
    assert foggy.std() < 0.6 * clear.std()
    assert foggy.mean() > clear.mean() + 20
    edges = [np.diff(image.astype(float), axis=1).ravel() for image in (clear, foggy)]
    assert np.corrcoef(edges)[0, 1] > 0.9
    assert logged == [(step, {"adversarial", "cycle", "discriminator"}) for step in (50, 100, 120)]


@pytest.mark.parametrize(("score", "weight"), [(1.25, 1.25), (-3, 0), (np.nan, 0), (np.inf, 0)])
def test_the_weight_is_the_target_discriminators_mean_score_made_safe(score, weight):
    gan = CycleGan(VEIL)
    torch.nn.init.zeros_(gan.target_discriminator.body[-1].weight)
    torch.nn.init.constant_(gan.target_discriminator.body[-1].bias, score)
    assert Translator(gan, CPU)(blocks_of_colour(0, 40, 40))[1] == weight


def test_a_loss_that_is_not_finite_stops_the_training(domains):
    with pytest.raises(FoglineError, match="not finite"):
        train(domains, replace(VEIL, learning_rate=1e30))


def test_an_empty_domain_is_refused(domains):
    with pytest.raises(FoglineError, match="no target image"):
        train((domains[0], []), VEIL)


@pytest.mark.parametrize("setting", [{"crop": 8}, {"steps": 0}, {"reduction": 2}, {"generator": "unet"}], ids=str)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(FoglineError, match=next(iter(setting))):
        CycleGanConfig(**setting)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "cyclegan.safetensors"
    path.write_text("not weights")
    with pytest.raises(FoglineError, match="not a stored CycleGAN"):
        load(path)
    save_file({"weight": torch.zeros(1)}, path, {"cyclegan": '{"format_version": 99}'})
    with pytest.raises(FoglineError, match="format version 99"):
        load(path)
