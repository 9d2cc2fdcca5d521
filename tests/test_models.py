"""The papers' networks: their sizes, their inputs, and agreement with vit-pytorch."""

from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from gaitmodels.data.normalise import Normalise
from gaitmodels.data.windows import windows
from gaitmodels.encoders import blocks, image
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.encoder import Encoder
from gaitmodels.encoders.gaitpt import LIMBS, PAIRINGS, GaitPT
from gaitmodels.encoders.networks import PAPERS, Looped
from gaitmodels.encoders.spec import EncoderSpec, Normalising
from gaitmodels.errors import CallError
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.skeleton import BONES, HIPS, SHOULDERS
from pipeline.embed import Embedder
from tests.cast import ideal, ideal_track
from tests.trainee import SMALL


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_gaitpt_has_the_papers_size_and_joints():
    assert (size(GaitPT(60)), size(GaitPT(30))) == (4_498_784, 4_484_384)
    assert LIMBS == [(0, 1, 3), (0, 2, 4), (5, 7, 9), (6, 8, 10), (11, 13, 15), (12, 14, 16)]
    assert GaitPT(30)(torch.rand(2, 30, 17, 3)).shape == (2, 256)


@pytest.mark.parametrize("partition", PAIRINGS)
@pytest.mark.parametrize("stages", [(4,), (1, 4), (1, 2, 4), (1, 2, 3, 4), (2, 3)])
def test_every_weight_and_joint_counts_in_each_ablation(stages, partition):
    network = GaitPT(8, stages=stages, partition=partition, width=8, heads=2, depth=1)
    poses = torch.rand(2, 8, 17, 3, requires_grad=True)
    network(poses).square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters()) and poses.grad[..., :2].all()
    parts = {1: 18, 2: 6, 3: 7 if partition == "all" else 3, 4: 1}
    assert network.head.in_features == sum(parts[stage] * 4 << stage for stage in stages)


def test_a_block_is_torchs_own_encoder_layer():
    theirs = nn.TransformerEncoderLayer(16, 4, 64, 0, "gelu", batch_first=True, norm_first=True)
    ours = blocks.Block(16, blocks.Attention(16, 4), 64)
    copy([theirs.norm1, theirs.self_attn, theirs.norm2, theirs.linear1, theirs.linear2], ours)
    torch.testing.assert_close(ours(x := torch.randn(3, 7, 16)), theirs(x))


def test_dropout_keeps_its_rate_and_the_mean():
    dropped = blocks.Dropout(0.05)(torch.ones(333, 301))
    assert (dropped == 0).float().mean() == pytest.approx(0.05, abs=0.003) and abs(dropped.mean() - 1) < 0.003


@pytest.mark.parametrize("model", ["gaitpt", "vit"])
def test_a_batch_in_pieces_has_the_same_gradients(model, monkeypatch):
    network, poses = PAPERS[model](8, **SMALL[model], dropout=0), torch.randn(20, 8, 17, 3)
    whole = torch.autograd.grad(network(poses).square().mean(), list(network.parameters()))
    monkeypatch.setattr(blocks, "WHOLE", 4)
    torch.testing.assert_close(torch.autograd.grad(network(poses).square().mean(), list(network.parameters())), whole)


def test_the_compiled_form_of_attention_agrees(monkeypatch):
    query, key, value = torch.randn(3, 2, 4, 18, 4)
    bias = torch.randn(18, 18)
    fused = F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
    torch.testing.assert_close(blocks.attend(query, key, value, bias), fused)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    torch.testing.assert_close(blocks.attend(query, key, value, bias), fused)


def copy(theirs, ours):
    """`theirs` lists modules and tensors in the order of our parameters. Ours may join several of theirs."""
    tensors = [t for part in theirs for t in (part.parameters() if isinstance(part, nn.Module) else [part])]
    values = torch.cat([tensor.detach().flatten() for tensor in tensors])
    own = [p for name, p in ours.named_parameters() if not name.startswith("image.")]
    assert len(values) == sum(map(torch.numel, own))
    nn.utils.vector_to_parameters(values, own)


def shaken(reference):
    """Norms start at 1 and 0, which would hide a mix-up between them."""
    for parameter in reference.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return reference.eval()


def agree(ours, theirs):
    pictures = torch.randn(2, 64, 64, 3)
    with torch.no_grad():
        torch.testing.assert_close(ours.eval().see(pictures), theirs(pictures.permute(0, 3, 1, 2)), atol=2e-4, rtol=0)


WIDE = {"image_size": 64, "num_classes": 128, "dim": 512, "depth": 4, "heads": 4, "mlp_dim": 2048}


def stack(transformer):
    return [transformer.layers, transformer.norm]


@pytest.mark.parametrize("patch", [(64, 1), (1, 64), (8, 16)])
def test_vit_is_vit_pytorchs(patch):
    from vit_pytorch import SimpleViT

    theirs = shaken(SimpleViT(patch_size=patch, **WIDE))
    ours = PAPERS["vit"](64, patch_height=patch[0], patch_width=patch[1])
    copy([theirs.to_patch_embedding, *stack(theirs.transformer), theirs.linear_head], ours)
    agree(ours, theirs)


def test_cait_is_vit_pytorchs():
    from vit_pytorch.cait import CaiT

    theirs = shaken(CaiT(patch_size=8, cls_depth=2, **WIDE))  # it has square patches only
    parts = [theirs.pos_embedding, theirs.cls_token, theirs.to_patch_embedding]
    for attention, mlp in [*theirs.patch_transformer.layers, *theirs.cls_transformer.layers]:
        own = attention.fn
        parts += [attention.scale, mlp.scale, own.norm, own.mix_heads_pre_attn, own.mix_heads_post_attn]
        parts += [own.to_q, own.to_kv, own.to_out, mlp.fn]
    copy([*parts, theirs.mlp_head], ours := PAPERS["cait"](64, patch_height=8, patch_width=8))
    agree(ours, theirs)


def test_t2t_is_vit_pytorchs():
    from vit_pytorch.t2t import T2TViT

    theirs = shaken(T2TViT(t2t_layers=((7, 4), (4, 4)), **WIDE))  # it has square patches only
    ours = PAPERS["t2t"](64, patch_height=7, patch_width=7, stride=(4, 4), second_patch=(4, 4))
    split = theirs.to_patch_embedding
    copy(
        [
            theirs.pos_embedding,
            theirs.cls_token,
            *stack(split[3]),
            split[-1],
            *stack(theirs.transformer),
            theirs.mlp_head,
        ],
        ours,
    )
    agree(ours, theirs)
    assert PAPERS["t2t"](64).first.grid == (33, 16)


def test_twins_is_vit_pytorchs():
    from vit_pytorch.twins_svt import GlobalAttention, PatchEmbedding, TwinsSVT

    each = {"patch_size": 2, "local_patch_size": 4, "global_k": 4, "depth": 1}
    options = {f"s{n}_{key}": value for n in (1, 2, 3, 4) for key, value in {**each, "emb_dim": 8 << n}.items()}
    theirs = shaken(TwinsSVT(num_classes=128, **options))
    moved = {}  # they lay a patch out by channel first
    for module in theirs.modules():
        if isinstance(module, PatchEmbedding):
            for tensor in (module.proj[0].g, module.proj[0].b, module.proj[1].weight):
                moved[tensor] = tensor.view(len(tensor), -1, 4).transpose(1, 2)
        elif isinstance(module, GlobalAttention):
            moved[module.to_kv.weight] = module.to_kv.weight.permute(0, 2, 3, 1)
    copy([moved.get(tensor, tensor) for tensor in theirs.parameters()], ours := PAPERS["twins"](64))
    agree(ours, theirs)


def test_crossformer_is_vit_pytorchs():
    from vit_pytorch.crossformer import CrossFormer

    theirs = CrossFormer(
        dim=(32, 64, 128, 256),
        depth=1,
        global_window_size=(4, 2, 2, 1),
        local_window_size=4,
        cross_embed_kernel_sizes=((2, 4, 8, 16), (2, 4), (2, 4), (2, 4)),
        cross_embed_strides=2,
        num_classes=128,
    )
    copy([shaken(theirs)], ours := PAPERS["crossformer"](64))
    agree(ours, theirs)


def test_the_tssi_tour_follows_the_body():
    assert len(image.TSSI) == 39 and set(image.TSSI) == set(range(20)) and image.TSSI[0] == image.TSSI[-1]
    steps = {tuple(sorted(step)) for step in zip(image.TSSI, image.TSSI[1:], strict=False)}
    assert len(steps) == 19 and {step for step in steps if step[1] < 17} <= set(BONES)


@pytest.mark.parametrize("mode", ["bicubic", "bilinear"])
def test_resizing_is_torchs_interpolation(mode):
    poses = torch.randn(2, 48, 17, 3)
    neck, pelvis = (poses[:, :, kind].mean(2, keepdim=True) for kind in (SHOULDERS, HIPS))
    plain = torch.cat([poses, neck, pelvis, (neck + pelvis) / 2], 2)[:, :, image.TSSI].permute(0, 3, 1, 2)
    plain = F.interpolate(F.batch_norm(plain, None, None, training=True), (64, 64), mode=mode, align_corners=True)
    torch.testing.assert_close(image.SkeletonImage(48, mode, True)(poses), plain.permute(0, 2, 3, 1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("tssi", [True, False])
@pytest.mark.parametrize("upsampling", get_args(image.Upsampling))
def test_every_upsampling_gives_a_square_picture_of_each_clip(upsampling, tssi):
    layer, poses = image.SkeletonImage(64, upsampling, tssi).eval(), torch.randn(3, 64, 17, 3)
    assert layer(poses).shape == (3, 64, 64, 3)
    torch.testing.assert_close(layer(poses)[1:2], layer(poses[1:2]), atol=1e-5, rtol=0)


@given(st.sampled_from(["vit", "cait", "t2t", "twins", "crossformer"]), *[st.sampled_from([0, 1, 2, 3, 4, 8, 64])] * 2)
def test_any_patch_works_or_is_refused(model, height, width):
    if height * width in (1, 2, 3) and model != "crossformer":
        width = 4  # thousands of tokens would only be slow
    try:
        encoder = Encoder(EncoderSpec(model, {**SMALL[model], "patch_height": height, "patch_width": width}))
    except CallError as error:
        assert "patch" in str(error) and not (height in (2, 4, 8) and width in (2, 4, 8))
    else:
        assert encoder.eval()(torch.rand(1, 64, 17, 3)).isfinite().all()


@given(st.lists(st.booleans(), min_size=8, max_size=8))
def test_missing_frames_are_filled_by_looping(present):
    body = nn.Identity()
    body.embedding = 1
    poses = torch.arange(8.0)[None, :, None, None].expand(1, 8, 17, 3)
    filled = Looped(body, EncoderSpec(normalising=Normalising(standardise=False)))(poses, torch.tensor([present]))
    assert filled[0, :, 0, 0].tolist() == np.resize(np.flatnonzero(present) if any(present) else [7], 8).tolist()


def test_the_papers_cut_a_walk_at_its_centre_or_in_its_halves():
    stretch = np.arange(1, 201, dtype="f")[:, None, None] * np.ones((17, 3), "f")
    for cutting, length, starts in (("centre", 200, [70]), ("halves", 200, [20, 120]), ("halves", 70, [0, 10])):
        assert (windows([stretch[:length]], 60, cutting)[:, 0, 0, 0] - 1).tolist() == starts


def test_the_papers_normalising_and_its_floor():
    clips = torch.tensor(np.stack([ideal_track(heading=h).keypoints[:8] for h in (1.5, 0)]), dtype=torch.float32)
    clips[1, :, SHOULDERS[0], 0] = clips[1, :, SHOULDERS[1], 0]
    poses, _ = Normalise(Normalising(face_right=False, by="shoulders"))(clips)
    torch.testing.assert_close(poses[:, :, HIPS, :2].mean(2), torch.zeros(2, 8, 2), atol=1e-4, rtol=0)
    torch.testing.assert_close(poses[0, :, SHOULDERS, 0].diff().abs(), torch.ones(8, 1))
    torch.testing.assert_close(poses[:, :, SHOULDERS, 1].mean(2), -torch.ones(2, 8))
    assert poses[1].abs().max() < 5
    poses, _ = Normalise(Normalising(face_right=False, by="torso"))(clips)
    torch.testing.assert_close(poses[:, :, SHOULDERS, :2].mean(2).norm(dim=-1), torch.ones(2, 8))


@pytest.mark.parametrize("model", PAPERS)
def test_each_model_converts_for_a_gallery(model, tmp_path, monkeypatch):
    monkeypatch.setenv("GAITPIPE_CACHE", str(tmp_path))
    upsampling = {"vit": "deconv", "cait": "deconv-2d", "t2t": "linear-flat"}.get(model)
    options = {**SMALL[model], **({"upsampling": upsampling} if upsampling else {})}
    packed = Bundle.pack(Encoder(EncoderSpec(model, options, features=0)), Calibration(), model)
    embedder = Embedder(bundle := Bundle.parse(packed.data, model))
    [walk] = embedder.clean(ideal(ideal_track(seconds=2)))
    clip = np.pad(walk.stretches[0], ((0, 64 - len(walk.stretches[0])), (0, 0), (0, 0)))
    np.testing.assert_allclose(embedder([walk]), bundle.module().run(clip[None]), atol=1e-4)
