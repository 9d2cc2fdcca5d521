# The papers' figures, as their tables print them. None was measured by gaitpipe.
# `people` were tested. `heads` name the cells that start a row, and `columns` those that follow. All are percent.

gaitpt-1:
  people: 50
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table I
  about: Rank-1 on CASIA-B. GaitPT's is over 3 runs on ViTPose poses, and GaitGraph's is on HRNet's.
  heads: [condition, model]
  columns: ["000", "018", "036", "054", "072", "090", "108", "126", "144", "162", "180", mean]
  rows: |
    NM | PoseGait | 48.5 | 62.7 | 66.6 | 66.2 | 61.9 | 59.8 | 63.6 | 65.7 | 66 | 58 | 46.5 | 60.5
    NM | JointsGait | 68.1 | 73.6 | 77.9 | 76.4 | 77.5 | 79.1 | 78.4 | 76 | 69.5 | 71.9 | 70.1 | 74.4
    NM | PoseFrame | 66.2 | 93.9 | 88.5 | 56.1 | 79.7 | 98.0 | 98.6 | 99.3 | 81.8 | 80.4 | 70.3 | 83.0
    NM | GaitFormer | 71.0 | 74.7 | 77.5 | 77.1 | 77.4 | 77.3 | 78.1 | 71.5 | 79.4 | 74.0 | 66.5 | 74.9
    NM | GaitGraph | 85.3 | 88.5 | 91.0 | 92.5 | 87.2 | 86.5 | 88.4 | 89.2 | 87.9 | 85.9 | 81.9 | 87.7
    NM | GaitGraph2 | 78.5 | 82.9 | 85.8 | 85.6 | 83.1 | 81.5 | 84.3 | 83.2 | 84.2 | 81.6 | 71.8 | 82.0
    NM | GaitPT | 93.5 ± 0.5 | 92.0 ± 1.0 | 94.3 ± 0.6 | 93.9 ± 1.7 | 92.5 ± 0.7 | 92.3 ± 1.3 | 92.4 ± 0.9 | 92.9 ± 1.2 | 92.9 ± 1.4 | 92.5 ± 1.6 | 86.5 ± 1.5 | 92.3 ± 0.7
    BG | PoseGait | 29.1 | 39.8 | 46.5 | 46.8 | 42.7 | 42.2 | 42.7 | 42.2 | 42.3 | 35.2 | 26.7 | 39.6
    BG | JointsGait | 54.3 | 59.1 | 60.6 | 59.7 | 63 | 65.7 | 62.4 | 59 | 58.1 | 58.6 | 50.1 | 59.1
    BG | PoseFrame | 48.6 | 69.6 | 56.1 | 41.9 | 56.8 | 84.5 | 80.4 | 83.1 | 65.5 | 58.1 | 48.0 | 63.0
    BG | GaitFormer | 63.2 | 64.4 | 66.0 | 60.7 | 62.3 | 62.0 | 61.2 | 54.2 | 55.9 | 61.3 | 51.3 | 60.2
    BG | GaitGraph | 75.8 | 76.7 | 75.9 | 76.1 | 71.4 | 73.9 | 78.0 | 74.7 | 75.4 | 75.4 | 69.2 | 74.8
    BG | GaitGraph2 | 69.9 | 75.9 | 78.1 | 79.3 | 71.4 | 71.7 | 74.3 | 76.2 | 73.2 | 73.4 | 61.7 | 73.2
    BG | GaitPT | 83.4 ± 4.0 | 80.5 ± 3.9 | 83.4 ± 1.9 | 82.1 ± 1.4 | 76.2 ± 2.0 | 75.7 ± 2.0 | 78.3 ± 3.0 | 79.1 ± 3.4 | 80.8 ± 2.6 | 82.0 ± 1.5 | 74.9 ± 3.0 | 79.7 ± 2.5
    CL | PoseGait | 21.3 | 28.2 | 34.7 | 33.8 | 33.8 | 34.9 | 31 | 31 | 32.7 | 26.3 | 19.7 | 29.8
    CL | JointsGait | 48.1 | 46.9 | 49.6 | 50.5 | 51 | 52.3 | 49 | 46 | 48.7 | 53.6 | 52 | 49.8
    CL | PoseFrame | 16.2 | 28.4 | 21.6 | 23.6 | 28.4 | 50.7 | 54.1 | 49.3 | 28.4 | 25.0 | 20.3 | 31.4
    CL | GaitFormer | 47.1 | 45.6 | 44.6 | 45.3 | 48.8 | 46.2 | 52.3 | 41.5 | 43.8 | 46.0 | 45.7 | 46.1
    CL | GaitGraph | 69.6 | 66.1 | 68.8 | 67.2 | 64.5 | 62.0 | 69.5 | 65.6 | 65.7 | 66.1 | 64.3 | 66.3
    CL | GaitGraph2 | 57.1 | 61.1 | 68.9 | 66 | 67.8 | 65.4 | 68.1 | 67.2 | 63.7 | 63.6 | 50.4 | 63.6
    CL | GaitPT | 76.0 ± 2.0 | 77.5 ± 1.5 | 76.5 ± 3.4 | 77.6 ± 1.6 | 73.3 ± 2.8 | 76.6 ± 1.4 | 77.0 ± 3.0 | 75.3 ± 2.0 | 73.4 ± 3.0 | 76.3 ± 3.4 | 74.8 ± 1.8 | 75.8 ± 2.0

gaitpt-2:
  people: 6000
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table II
  about: GREW's leaderboard, which is another measure than the local protocol. GaitPT's is over 3 runs.
  heads: [model]
  columns: [rank-1, rank-5, rank-10, rank-20]
  rows: |
    GEINet | 6.82 | 13.42 | 16.97 | 21.01
    TS-CNN | 13.55 | 24.55 | 30.15 | 37.01
    GaitSet | 46.28 | 63.58 | 70.26 | 76.82
    GaitPart | 44.01 | 60.68 | 67.25 | 73.47
    PoseGait | 0.23 | 1.05 | 2.23 | 4.28
    GaitGraph | 1.31 | 3.46 | 5.08 | 7.51
    GaitPT | 52.16 ± 0.5 | 68.44 ± 0.6 | 74.07 ± 0.5 | 78.33 ± 0.4

gaitpt-3:
  people: 1000
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table III
  about: Gait3D. GaitPT's is over 3 runs.
  heads: [model]
  columns: [rank-1, rank-5]
  rows: |
    PoseGait | 0.24 | 1.08
    GaitGraph | 6.25 | 16.23
    GaitFormer | 6.94 | 15.56
    GaitPT | 13.19 ± 0.7 | 24.14 ± 2.1

gaitpt-4:
  people: 50
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table IV
  about: Rank-1 on CASIA-B over all views and conditions, in 10 runs. Each added stage was significant (Welch, p < 0.05).
  heads: [stages]
  columns: [mean]
  rows: |
    4 | 57.42 ± 1.5
    1+4 | 73.48 ± 3.8
    1+2+4 | 76.80 ± 2.5
    1+2+3+4 | 78.85 ± 1.4

gaitpt-5:
  people: 50
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table V
  about: Rank-1 on CASIA-B over all views and conditions, in 5 runs. No difference was significant (Welch, p > 0.05).
  heads: [partition]
  columns: [mean]
  rows: |
    upper-lower | 79.71 ± 1.3
    left-right | 78.57 ± 0.7
    opposite | 79.17 ± 1.0
    all | 78.48 ± 1.6

gaitpt-6:
  people: 50
  source: Catruna, Cosma and Radoi, arXiv 2308.10623, Table VI
  about: GaitPT on CASIA-B, in 3 runs. HRNet had YOLOv3's boxes and ViTPose YOLOv7's. Pearson's r with COCO mAP was 0.919.
  heads: [pose]
  columns: [COCO mAP, NM, BG, CL]
  rows: |
    OpenPose | 64.2 | 70.8 ± 1.0 | 59.1 ± 0.5 | 49.4 ± 2.1
    AlphaPose | 72.3 | 72.7 ± 2.0 | 60.7 ± 1.7 | 55.3 ± 3.2
    HRNet | 77 | 90.0 ± 1.8 | 76.6 ± 3.0 | 71.8 ± 1.7
    ViTPose | 79.8 | 92.3 ± 0.7 | 79.7 ± 2.5 | 75.8 ± 2.0

gait-vit-1:
  people: 62
  source: Cosma, Catruna and Radoi, Sensors 23(5) 2680, Table 1
  about: Rank-1 of normal walks on CASIA-B, trained there from scratch for 200 epochs.
  heads: [model, upsampling]
  columns: [NM]
  rows: |
    vit | linear | 75.80
    vit | deconv | 73.90
    vit | bilinear | 80.49
    vit | bicubic | 80.57
    crossformer | linear | 68.40
    crossformer | deconv | 65.24
    crossformer | bilinear | 78.66
    crossformer | bicubic | 81.01
    twins | linear | 66.86
    twins | deconv | 70.96
    twins | bilinear | 67.66
    twins | bicubic | 62.60
    t2t | linear | 77.71
    t2t | deconv | 71.26
    t2t | bilinear | 79.32
    t2t | bicubic | 78.73
    cait | linear | 49.63
    cait | deconv | 55.05
    cait | bilinear | 55.20
    cait | bicubic | 50.36

gait-vit-3:
  people: 62
  source: Cosma, Catruna and Radoi, Sensors 23(5) 2680, Table 3
  about: Rank-1 on CASIA-B.
  heads: [condition, model, start]
  columns: ["000", "018", "036", "054", "072", "090", "108", "126", "144", "162", "180", mean]
  rows: |
    NM | vit | from scratch | 73.39 | 82.26 | 81.45 | 76.61 | 55.65 | 51.61 | 62.10 | 70.97 | 72.58 | 66.94 | 59.68 | 68.48
    NM | vit | zero-shot from DenseGait | 69.35 | 62.90 | 69.35 | 71.77 | 48.39 | 49.19 | 50.00 | 68.55 | 71.77 | 72.58 | 58.06 | 62.90
    NM | vit | zero-shot from GREW | 59.68 | 76.61 | 70.16 | 69.35 | 38.71 | 40.32 | 47.58 | 64.52 | 63.71 | 60.48 | 54.03 | 58.65
    NM | vit | fine-tuned from DenseGait | 82.26 | 91.94 | 97.58 | 95.16 | 82.26 | 86.29 | 89.52 | 90.32 | 88.71 | 91.13 | 82.26 | 88.86
    NM | vit | fine-tuned from GREW | 88.71 | 91.13 | 91.94 | 92.74 | 79.03 | 72.58 | 82.26 | 83.87 | 87.10 | 92.74 | 74.19 | 85.12
    NM | cait | from scratch | 65.32 | 70.97 | 58.87 | 51.61 | 39.52 | 49.19 | 58.06 | 68.55 | 55.65 | 42.74 | 43.55 | 54.91
    NM | cait | zero-shot from DenseGait | 76.61 | 67.74 | 70.16 | 60.48 | 48.39 | 61.29 | 65.32 | 64.52 | 75.00 | 75.00 | 61.29 | 65.98
    NM | cait | zero-shot from GREW | 70.97 | 66.13 | 67.74 | 62.10 | 39.52 | 37.90 | 37.10 | 50.81 | 54.03 | 65.32 | 54.84 | 55.13
    NM | cait | fine-tuned from DenseGait | 87.90 | 91.94 | 97.58 | 91.94 | 87.10 | 82.26 | 90.32 | 93.55 | 90.32 | 87.10 | 78.23 | 88.93
    NM | cait | fine-tuned from GREW | 85.48 | 91.94 | 92.74 | 93.55 | 76.61 | 81.45 | 88.71 | 85.48 | 82.26 | 86.29 | 84.68 | 86.29
    NM | t2t | from scratch | 50.00 | 58.87 | 58.87 | 58.06 | 51.61 | 53.23 | 58.06 | 54.03 | 61.29 | 54.03 | 31.45 | 53.59
    NM | t2t | zero-shot from DenseGait | 61.29 | 79.84 | 73.39 | 74.19 | 54.84 | 43.55 | 54.84 | 74.19 | 71.77 | 83.87 | 79.84 | 68.33
    NM | t2t | zero-shot from GREW | 54.03 | 69.35 | 75.00 | 66.94 | 26.61 | 22.58 | 33.06 | 60.48 | 57.26 | 48.39 | 49.19 | 51.17
    NM | t2t | fine-tuned from DenseGait | 80.65 | 90.32 | 93.55 | 93.55 | 90.32 | 85.48 | 91.13 | 92.74 | 89.52 | 90.32 | 76.61 | 88.56
    NM | t2t | fine-tuned from GREW | 70.16 | 83.87 | 91.13 | 90.32 | 78.23 | 76.61 | 82.26 | 83.87 | 80.65 | 80.65 | 67.74 | 80.50
    NM | twins | from scratch | 33.87 | 41.94 | 33.06 | 34.68 | 21.77 | 30.65 | 26.61 | 29.84 | 30.65 | 21.77 | 20.97 | 29.62
    NM | twins | zero-shot from DenseGait | 66.94 | 56.45 | 71.77 | 64.52 | 45.16 | 42.74 | 50.81 | 70.16 | 72.58 | 66.94 | 68.55 | 61.51
    NM | twins | zero-shot from GREW | 50.81 | 70.97 | 66.13 | 60.48 | 36.29 | 33.87 | 29.03 | 54.03 | 59.68 | 51.61 | 47.58 | 50.95
    NM | twins | fine-tuned from DenseGait | 71.77 | 85.48 | 87.10 | 87.90 | 74.19 | 83.87 | 79.03 | 89.52 | 88.71 | 88.71 | 70.97 | 82.48
    NM | twins | fine-tuned from GREW | 74.19 | 88.71 | 95.16 | 91.94 | 86.29 | 82.26 | 88.71 | 87.10 | 90.32 | 92.74 | 72.58 | 86.36
    NM | crossformer | from scratch | 65.32 | 67.74 | 78.23 | 78.23 | 65.32 | 70.97 | 71.77 | 70.16 | 68.55 | 56.45 | 49.19 | 67.45
    NM | crossformer | zero-shot from DenseGait | 87.10 | 91.94 | 95.97 | 91.94 | 70.16 | 60.48 | 72.58 | 86.29 | 89.52 | 83.87 | 75.81 | 82.33
    NM | crossformer | zero-shot from GREW | 54.84 | 63.71 | 62.90 | 61.29 | 54.03 | 40.32 | 25.00 | 41.94 | 37.90 | 42.74 | 39.52 | 47.65
    NM | crossformer | fine-tuned from DenseGait | 75.00 | 94.35 | 95.97 | 93.55 | 85.48 | 87.90 | 91.13 | 92.74 | 95.97 | 92.74 | 68.55 | 88.49
    NM | crossformer | fine-tuned from GREW | 75.81 | 88.71 | 95.16 | 91.13 | 92.74 | 85.48 | 88.71 | 88.71 | 89.52 | 86.29 | 69.35 | 86.51
    BG | vit | from scratch | 46.77 | 55.65 | 50.00 | 44.35 | 31.45 | 40.32 | 30.65 | 35.48 | 37.90 | 36.29 | 26.61 | 39.59
    BG | vit | zero-shot from DenseGait | 54.03 | 53.23 | 55.65 | 45.16 | 37.90 | 25.81 | 37.10 | 45.16 | 44.35 | 44.35 | 40.32 | 43.91
    BG | vit | zero-shot from GREW | 49.19 | 50.81 | 50.81 | 46.77 | 41.13 | 25.81 | 27.42 | 43.55 | 36.29 | 29.84 | 29.03 | 39.15
    BG | vit | fine-tuned from DenseGait | 58.87 | 73.39 | 78.23 | 69.35 | 51.61 | 54.84 | 50.81 | 53.23 | 55.65 | 53.23 | 44.35 | 58.51
    BG | vit | fine-tuned from GREW | 61.29 | 68.55 | 70.97 | 61.29 | 47.58 | 44.35 | 49.19 | 42.74 | 49.19 | 53.23 | 38.71 | 53.37
    BG | cait | from scratch | 46.77 | 43.55 | 45.97 | 34.68 | 20.97 | 28.23 | 33.06 | 32.26 | 35.48 | 29.03 | 25.00 | 34.09
    BG | cait | zero-shot from DenseGait | 60.48 | 55.65 | 58.06 | 41.13 | 35.48 | 28.23 | 37.10 | 47.58 | 49.19 | 50.81 | 42.74 | 46.04
    BG | cait | zero-shot from GREW | 55.65 | 45.16 | 55.65 | 37.90 | 35.48 | 20.97 | 20.16 | 31.45 | 40.32 | 29.03 | 32.26 | 36.73
    BG | cait | fine-tuned from DenseGait | 74.19 | 71.77 | 75.81 | 58.87 | 49.19 | 54.03 | 52.42 | 55.65 | 54.03 | 55.65 | 45.97 | 58.87
    BG | cait | fine-tuned from GREW | 62.10 | 66.94 | 73.39 | 58.87 | 53.23 | 48.39 | 51.61 | 42.74 | 49.19 | 50.81 | 38.71 | 54.18
    BG | t2t | from scratch | 28.23 | 33.06 | 37.90 | 30.65 | 32.26 | 22.58 | 29.03 | 24.19 | 28.23 | 24.19 | 20.16 | 28.23
    BG | t2t | zero-shot from DenseGait | 45.97 | 61.29 | 66.13 | 52.42 | 35.48 | 25.00 | 35.48 | 47.58 | 53.23 | 55.65 | 53.23 | 48.31
    BG | t2t | zero-shot from GREW | 42.74 | 46.77 | 49.19 | 41.94 | 12.10 | 15.32 | 17.74 | 34.68 | 37.90 | 29.84 | 27.42 | 32.33
    BG | t2t | fine-tuned from DenseGait | 66.13 | 70.16 | 70.16 | 61.29 | 57.26 | 52.42 | 55.65 | 56.45 | 46.77 | 51.61 | 44.35 | 57.48
    BG | t2t | fine-tuned from GREW | 50.81 | 55.65 | 59.68 | 50.81 | 41.13 | 37.90 | 47.58 | 50.00 | 48.39 | 53.23 | 34.68 | 48.17
    BG | twins | from scratch | 20.16 | 26.61 | 24.19 | 18.55 | 12.90 | 12.10 | 10.48 | 12.10 | 9.68 | 12.90 | 12.90 | 15.69
    BG | twins | zero-shot from DenseGait | 45.97 | 50.00 | 49.19 | 38.71 | 25.00 | 31.45 | 33.87 | 38.71 | 50.81 | 47.58 | 48.39 | 41.79
    BG | twins | zero-shot from GREW | 37.90 | 45.16 | 39.52 | 30.65 | 25.81 | 13.71 | 18.55 | 24.19 | 28.23 | 33.87 | 27.42 | 29.55
    BG | twins | fine-tuned from DenseGait | 45.97 | 56.45 | 61.29 | 50.00 | 43.55 | 37.10 | 53.23 | 52.42 | 50.81 | 58.87 | 42.74 | 50.22
    BG | twins | fine-tuned from GREW | 59.68 | 58.06 | 64.52 | 54.84 | 46.77 | 49.19 | 50.81 | 52.42 | 43.55 | 56.45 | 37.90 | 52.20
    BG | crossformer | from scratch | 40.32 | 42.74 | 41.94 | 45.16 | 34.68 | 34.68 | 38.71 | 40.32 | 34.68 | 42.74 | 31.45 | 38.86
    BG | crossformer | zero-shot from DenseGait | 75.00 | 70.16 | 70.97 | 62.10 | 44.35 | 39.52 | 39.52 | 51.61 | 56.45 | 45.16 | 50.00 | 54.99
    BG | crossformer | zero-shot from GREW | 41.94 | 41.13 | 40.32 | 28.23 | 33.06 | 17.74 | 22.58 | 26.61 | 26.61 | 25.81 | 20.16 | 29.47
    BG | crossformer | fine-tuned from DenseGait | 59.68 | 70.16 | 70.16 | 66.13 | 56.45 | 54.84 | 49.19 | 56.45 | 59.68 | 62.90 | 48.39 | 59.46
    BG | crossformer | fine-tuned from GREW | 58.06 | 62.90 | 63.71 | 50.81 | 51.61 | 48.39 | 46.77 | 41.13 | 50.81 | 52.42 | 40.32 | 51.54
    CL | vit | from scratch | 20.97 | 23.39 | 19.35 | 15.32 | 13.71 | 12.90 | 16.94 | 18.55 | 19.35 | 27.42 | 16.13 | 18.55
    CL | vit | zero-shot from DenseGait | 12.90 | 29.03 | 23.39 | 16.13 | 10.48 | 11.29 | 13.71 | 17.74 | 22.58 | 15.32 | 18.55 | 17.37
    CL | vit | zero-shot from GREW | 7.26 | 20.97 | 12.10 | 8.06 | 8.06 | 6.45 | 11.29 | 18.55 | 13.71 | 12.90 | 6.45 | 11.44
    CL | vit | fine-tuned from DenseGait | 31.45 | 43.55 | 40.32 | 33.06 | 27.42 | 20.16 | 27.42 | 30.65 | 29.84 | 22.58 | 32.26 | 30.79
    CL | vit | fine-tuned from GREW | 34.68 | 33.87 | 26.61 | 20.16 | 16.94 | 17.74 | 25.81 | 27.42 | 20.97 | 31.45 | 25.00 | 25.51
    CL | cait | from scratch | 12.90 | 20.16 | 11.29 | 10.48 | 10.48 | 7.26 | 12.10 | 16.13 | 9.68 | 17.74 | 12.10 | 12.76
    CL | cait | zero-shot from DenseGait | 6.45 | 19.35 | 11.29 | 11.29 | 4.84 | 11.29 | 20.16 | 12.10 | 15.32 | 12.10 | 10.48 | 12.24
    CL | cait | zero-shot from GREW | 8.06 | 20.97 | 8.87 | 13.71 | 6.45 | 9.68 | 10.48 | 14.52 | 9.68 | 12.10 | 7.26 | 11.07
    CL | cait | fine-tuned from DenseGait | 25.00 | 30.65 | 29.84 | 21.77 | 20.16 | 20.97 | 24.19 | 24.19 | 22.58 | 25.00 | 25.00 | 24.49
    CL | cait | fine-tuned from GREW | 18.55 | 16.94 | 21.77 | 16.94 | 13.71 | 18.55 | 25.00 | 20.16 | 19.35 | 26.61 | 14.52 | 19.28
    CL | t2t | from scratch | 8.87 | 17.74 | 17.74 | 12.90 | 9.68 | 15.32 | 16.13 | 19.35 | 16.13 | 11.29 | 8.87 | 14.00
    CL | t2t | zero-shot from DenseGait | 8.87 | 25.81 | 15.32 | 16.13 | 4.03 | 11.29 | 14.52 | 18.55 | 20.16 | 15.32 | 16.13 | 15.10
    CL | t2t | zero-shot from GREW | 9.68 | 20.16 | 20.97 | 19.35 | 7.26 | 4.84 | 8.87 | 9.68 | 8.87 | 8.06 | 8.06 | 11.44
    CL | t2t | fine-tuned from DenseGait | 21.77 | 33.06 | 31.45 | 29.03 | 29.03 | 36.29 | 30.65 | 31.45 | 30.65 | 35.48 | 31.45 | 30.94
    CL | t2t | fine-tuned from GREW | 16.13 | 16.13 | 22.58 | 20.16 | 18.55 | 20.97 | 24.19 | 21.77 | 17.74 | 19.35 | 10.48 | 18.91
    CL | twins | from scratch | 7.26 | 4.03 | 6.45 | 7.26 | 4.84 | 8.06 | 9.68 | 6.45 | 6.45 | 6.45 | 5.65 | 6.60
    CL | twins | zero-shot from DenseGait | 8.87 | 25.81 | 15.32 | 15.32 | 11.29 | 8.87 | 13.71 | 15.32 | 15.32 | 11.29 | 14.52 | 14.15
    CL | twins | zero-shot from GREW | 9.68 | 24.19 | 8.06 | 10.48 | 12.10 | 8.87 | 8.87 | 16.13 | 11.29 | 11.29 | 7.26 | 11.66
    CL | twins | fine-tuned from DenseGait | 23.39 | 33.06 | 33.87 | 27.42 | 21.77 | 25.00 | 29.03 | 34.68 | 29.03 | 27.42 | 17.74 | 27.49
    CL | twins | fine-tuned from GREW | 20.16 | 26.61 | 24.19 | 29.84 | 21.77 | 21.77 | 29.03 | 29.84 | 20.16 | 22.58 | 16.94 | 23.90
    CL | crossformer | from scratch | 9.68 | 17.74 | 18.55 | 18.55 | 18.55 | 18.55 | 17.74 | 21.77 | 12.10 | 11.29 | 12.10 | 16.06
    CL | crossformer | zero-shot from DenseGait | 16.94 | 29.84 | 23.39 | 20.16 | 11.29 | 8.06 | 16.94 | 20.97 | 15.32 | 19.35 | 18.55 | 18.26
    CL | crossformer | zero-shot from GREW | 16.94 | 14.52 | 13.71 | 11.29 | 7.26 | 8.87 | 11.29 | 11.29 | 11.29 | 11.29 | 8.87 | 11.51
    CL | crossformer | fine-tuned from DenseGait | 25.00 | 42.74 | 39.52 | 40.32 | 29.84 | 25.00 | 32.26 | 37.90 | 33.06 | 26.61 | 20.97 | 32.11
    CL | crossformer | fine-tuned from GREW | 20.97 | 29.03 | 39.52 | 23.39 | 23.39 | 22.58 | 25.81 | 31.45 | 24.19 | 26.61 | 15.32 | 25.66

gait-vit-4:
  people: 89
  source: Cosma, Catruna and Radoi, Sensors 23(5) 2680, Table 4
  about: Rank-1 on FVG. The paper's ALL has the same probes as its WS, so its mean counts them twice.
  heads: [model, start]
  columns: [WS, CB, CL, CBG, ALL, mean]
  rows: |
    vit | from scratch | 69.33 | 81.82 | 36.32 | 70.51 | 69.33 | 65.46
    vit | zero-shot from DenseGait | 71.00 | 57.58 | 43.16 | 70.09 | 71.00 | 62.57
    vit | zero-shot from GREW | 68.67 | 69.70 | 27.78 | 65.81 | 68.67 | 60.13
    vit | fine-tuned from DenseGait | 88.33 | 90.91 | 49.57 | 87.18 | 88.33 | 80.86
    vit | fine-tuned from GREW | 87.67 | 90.91 | 44.44 | 91.45 | 87.67 | 80.43
    cait | from scratch | 57.67 | 72.73 | 25.21 | 65.81 | 57.67 | 55.82
    cait | zero-shot from DenseGait | 75.00 | 72.73 | 43.16 | 80.77 | 75.00 | 69.33
    cait | zero-shot from GREW | 66.33 | 54.55 | 32.48 | 68.80 | 66.33 | 57.70
    cait | fine-tuned from DenseGait | 86.00 | 90.91 | 45.73 | 86.32 | 86.00 | 78.99
    cait | fine-tuned from GREW | 82.00 | 78.79 | 45.30 | 82.05 | 82.00 | 74.03
    t2t | from scratch | 66.33 | 81.82 | 32.48 | 72.65 | 66.33 | 63.92
    t2t | zero-shot from DenseGait | 73.33 | 63.64 | 43.16 | 81.20 | 73.33 | 66.93
    t2t | zero-shot from GREW | 53.00 | 57.58 | 24.79 | 58.55 | 53.00 | 49.38
    t2t | fine-tuned from DenseGait | 87.00 | 93.94 | 49.15 | 88.46 | 87.00 | 81.11
    t2t | fine-tuned from GREW | 82.33 | 78.79 | 34.62 | 84.62 | 82.33 | 72.54
    twins | from scratch | 30.67 | 48.48 | 16.67 | 32.05 | 30.67 | 31.71
    twins | zero-shot from DenseGait | 70.33 | 60.61 | 42.74 | 78.21 | 70.33 | 64.44
    twins | zero-shot from GREW | 61.00 | 66.67 | 25.21 | 53.85 | 61.00 | 53.55
    twins | fine-tuned from DenseGait | 87.67 | 90.91 | 43.59 | 84.62 | 87.67 | 78.89
    twins | fine-tuned from GREW | 85.33 | 69.70 | 33.76 | 84.62 | 85.33 | 71.75
    crossformer | from scratch | 74.00 | 87.88 | 41.45 | 78.63 | 74.00 | 71.19
    crossformer | zero-shot from DenseGait | 77.67 | 72.73 | 45.30 | 79.49 | 77.67 | 70.57
    crossformer | zero-shot from GREW | 54.33 | 48.48 | 17.09 | 50.85 | 54.33 | 45.02
    crossformer | fine-tuned from DenseGait | 89.33 | 93.94 | 50.85 | 92.74 | 89.33 | 83.24
    crossformer | fine-tuned from GREW | 87.00 | 90.91 | 47.44 | 85.90 | 87.00 | 79.65
