"""Adversarial diffusion distillation of the teacher into a four-step student."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from training.captions import Captioner, empty_tokens
from training.diffusion import TIMESTEPS, LatentPool, Schedule
from training.dino import Dino
from training.discriminator import Discriminator, describe_request
from training.networks import (
    build_text_encoder,
    build_unet,
    build_vae,
    decode_latents,
    encode_pictures,
    encode_tokens,
    load_frozen,
    save_weights,
)
from training.optimizer import FlatOptimizer
from training.pictures import Drawings
from training.runtime import Replayed, Run, compiled, rate_at
from training.teacher import RecordingAttention, focus_loss

TEACHER_GUIDANCE = 2.0
ANY_TIME_SHARE = 0.25
# The adversarial gradient's size, as a multiple of the distillation gradient's.
# Much less, and the teacher's averaging fades every drawing to a pale silhouette.
REALISM = 35.0
FOCUS_WEIGHT = 0.5
STUDENT_RATE = 5e-4


def draw_student_times(count: int, device: torch.device) -> Tensor:
    """Mostly the four steps that the student is for, and some of any, to keep it general."""
    four = torch.randint(1, 5, (count,), device=device) * (TIMESTEPS // 4) - 1
    anytime = torch.rand(count, device=device) < ANY_TIME_SHARE
    return torch.where(anytime, torch.randint_like(four, TIMESTEPS), four)


def train_student(run: Run, dino_name: str, realism: float = REALISM) -> None:
    device, count = run.device, run.sized(64)
    nulls = count // 4
    vae = load_frozen(build_vae(), run.work / "vae.safetensors", device)
    text_encoder = load_frozen(build_text_encoder(), run.work / "text_encoder.safetensors", device)
    teacher = load_frozen(build_unet(), run.work / "teacher.safetensors", device)
    student = load_frozen(build_unet(), run.work / "teacher.safetensors", device).requires_grad_()
    attention = RecordingAttention(student)
    captioner, schedule, dino = Captioner(device), Schedule(device), Dino(dino_name, 126, device)
    drawings = Drawings(run.work / "drawings.npz", device)
    pool = LatentPool.encode(run, drawings, partial(encode_pictures, vae), 40_000)
    decode = compiled(partial(decode_latents, vae), run)

    def look_at(latents: Tensor) -> Tensor:
        with run.autocast():
            pixels = decode(latents)
        return dino(pixels[..., 1:-1, 1:-1])

    # Real pictures pass through the autoencoder too, or its faults would give the student away.
    discriminator = Discriminator(look_at(pool.draw(count)[0])).to(device)
    optimizer = partial(FlatOptimizer, momentum=0.5, decay=0.0)
    student_optimizer = optimizer(student.named_parameters())
    head_optimizer = optimizer(discriminator.named_parameters(), muon=False)

    @Replayed
    def learn(real: Tensor, areas: Tensor, conditions: Tensor, *draws: Tensor) -> Tensor:
        tokens, is_name, times, teacher_times, noise, teacher_noise = draws
        noisy = schedule.add_noise(real, noise, times)
        with run.autocast():
            context = encode_tokens(text_encoder, tokens)
            null = encode_tokens(text_encoder, empty_tokens(tokens))
            null[::2] = 0
            # Some rows run again without their text, and there the student copies the teacher.
            rows, row_times = torch.cat([noisy, noisy[:nulls]]), torch.cat([times, times[:nulls]])
            attention.maps = []
            velocity = student(rows, row_times, torch.cat([context, null[:nulls]])).sample.float()
            fake = schedule.clean(noisy, velocity[:count], times)

            renoised = schedule.add_noise(fake.detach(), teacher_noise, teacher_times)
            taught = teacher(
                torch.cat([renoised, renoised, noisy[:nulls]]),
                torch.cat([teacher_times, teacher_times, times[:nulls]]),
                torch.cat([context, null, null[:nulls]]),
            ).sample.float()
        with_text, without_text, null_target = taught.split([count, count, nulls])
        guided = without_text.lerp(with_text, TEACHER_GUIDANCE)
        gap = fake - schedule.clean(renoised, guided, teacher_times)
        distillation = (schedule.signal[teacher_times] * gap.square()).mean()
        null_error = functional.mse_loss(velocity[count:], null_target)
        focus = focus_loss([each[:count] for each in attention.maps], is_name, areas).mean()
        attention.maps = []

        shown = fake.detach().requires_grad_()
        fake_features = discriminator.standardize(look_at(shown))
        real_features = discriminator.standardize(look_at(real))
        (push,) = torch.autograd.grad(-discriminator(fake_features, conditions).mean(), shown)
        (pull,) = torch.autograd.grad(distillation, fake, retain_graph=True)
        # Row by row at most twice the usual size, so that one outlier cannot steer a step.
        sizes = push.flatten(1).norm(dim=1).view(-1, 1, 1, 1) + 1e-20
        push = push * (2 * sizes.mean() / sizes).clamp(max=1)
        adversarial = (fake * push).sum() * realism * pull.norm() / (push.norm() + 1e-20)
        student_optimizer.step(distillation + adversarial + 4 * null_error + FOCUS_WEIGHT * focus)
        hinge = discriminator.hinge_loss(real_features, fake_features, conditions)
        head_optimizer.step(hinge)
        return torch.stack([distillation, hinge, null_error, focus]).detach()

    def batches(many: int) -> list[tuple[Tensor, ...]]:
        real, areas, traits = pool.draw(count * many)
        tokens, is_name = captioner.write(traits)
        times = draw_student_times(len(real), device)
        conditions = describe_request(traits[:, 0], tokens, times)
        # From higher noise the teacher would only pull every picture to its subject's average.
        teacher_times = torch.randint_like(times, 20, 700)
        columns = [real, areas, conditions, tokens, is_name, times, teacher_times]
        columns += [torch.randn_like(real), torch.randn_like(real)]
        return list(zip(*(column.split(count) for column in columns), strict=True))

    def save() -> None:
        student_optimizer.load(student_optimizer.average)
        save_weights(student, run.work / "student.safetensors")
        student_optimizer.load(student_optimizer.weights)

    queue = batches(1)
    learn(*queue[0])
    for step, progress in run.steps():
        queue = queue or batches(16)
        # The heads get a start, so that the student never follows an untrained one.
        student_optimizer.rate.fill_(max(0.0, rate_at(step - 50, progress, STUDENT_RATE)))
        head_optimizer.rate.fill_(rate_at(step + 80, progress / 2, 5e-4))
        losses = learn(*queue.pop())
        if step % 250 == 0:
            report = "distillation {:.4f}, hinge {:.3f}, null {:.4f}, focus {:.4f}"
            run.say(f"student step {step}: " + report.format(*losses.tolist()))
            save()
    save()
    run.say(f"student done after {step + 1} steps")
