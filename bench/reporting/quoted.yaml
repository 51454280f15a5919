# Published figures. None was measured by this suite.
# A row is: method, value, source, and the protocol if one is stated. Table 2's rows start with the diffusion space.
nll:
  binarized_mnist:
    unit: nats
    rows:
      - [CR-NVAE, "76.93", "Floto, Table 1", "protocol not stated; printed there as CR-VAE"]
      - [Locally Masked PixelCNN, "77.58", "Floto, Table 1"]
      - [Bayesian Flow Networks, "77.87", Papers with Code, "dynamic binarisation, which is another data set"]
      - [Logistic-Normal diffusion, "77.92", "Floto, Table 1"]
      - [DDSM, "≤ 78.04", "Floto, Table 1", "static binarisation; ODE bound"]
      - [PixelRNN, "79.20", "Floto, Table 1"]
      - [PixelCNN, "81.30", "Floto, Table 1"]
      - [EoNADE, "84.68", "Floto, Table 1"]
      - [MADE, "86.43", "Floto, Table 1"]
      - [NADE, "88.33", "Floto, Table 1"]
      - [D3PM, "110.5", "Statistical Flow Matching, Table 1", "that paper's rerun; printed as 0.141 a pixel"]
  cifar10:
    unit: bits
    rows:
      - [i-DODE, "2.42", "arXiv 2305.03935", "with augmentation"]
      - [i-DODE, "2.56", "arXiv 2305.03935", "no augmentation"]
      - [Bayesian Flow Networks, "2.66", Papers with Code]
      - [Reflected diffusion, "2.68", a paper index]
      - [MD4, "2.75", "arXiv 2406.04329v4"]
      - [ScoreFlow, "2.83", "arXiv 2101.09258"]
      - ["DDPM++, VP", "3.16", score_sde README, "ODE with uniform dequantisation"]
      - [D3PM Gauss + logistic, "≤ 3.435", "Austin et al. 2021", "variational bound"]
      - [τLDR, "≤ 3.59", "Campbell et al. 2022", "variational bound"]

fid:
  cifar10:
    - [Gaussian, DDPM, "3.17", both papers]
    - [Gaussian, VDM, "4.00", both papers]
    - [Gaussian, Improved DDPM, "2.90", both papers]
    - [Gaussian, TDPM+, "2.83", both papers]
    - [Gaussian, VP-EDM, "1.97", both papers, "50,000 samples, 35 calls, augmentation; best of three"]
    - [Gaussian, NCSN++ deep, "2.20", score_sde README]
    - [Gaussian, SiDA, "1.499", "arXiv 2410.14919", "unconditional, distilled"]
    - [Gaussian, EDM + DDO, "1.30", DDO abstract, "class-conditional, fine-tuned"]
    - [Gaussian + blurring, Soft Diffusion, "3.86", both papers]
    - [Gaussian + blurring, Blurring Diffusion, "3.17", both papers]
    - [Deterministic, Cold Diffusion, "80.08", "Zhou et al., slides", "deblurring reconstruction, not generation"]
    - [Deterministic, Cold Diffusion, "8.92", both papers, "inpainting reconstruction, not generation"]
    - [Deterministic, Inverse Heat Dispersion, "18.96", both papers]
    - [Categorical, D3PM Gauss + logistic, "7.34", both papers]
    - [Categorical, τLDR-10, "3.74", both papers, "10 corrector steps"]
    - [Count, JUMP (Poisson diffusion), "4.80", both papers]
    - [Range-bounded, Reflected diffusion, "2.72", a paper index]
    - [Range-bounded, Beta diffusion, "3.06", both papers, "50,000 samples, 2000 calls, 55.7M parameters, augmentation"]
    - [Range-bounded, Logistic-Normal diffusion, "3.72", "Floto, Table 2", "2000 steps, about 140M parameters, no augmentation"]
  binarized_mnist:
    - [Simplex, Statistical Flow Matching, "4.62", Statistical Flow Matching]
    - [Simplex, Linear flow, "5.91", Statistical Flow Matching]
    - [Simplex, DDSM, "7.79", Statistical Flow Matching]
    - [Categorical, D3PM, "10.35", Statistical Flow Matching]

calls: # FID by network calls
  cifar10:
    source: "Zhou et al., slides; 50,000 samples"
    rows:
      "ELBO, batch 512": { 20: "16.04", 50: "6.82", 200: "4.55", 500: "4.39", 1000: "4.41", 2000: "4.50" }
      "ELBO, batch 288": { 20: "16.10", 50: "6.82", 200: "4.84", 500: "4.65", 1000: "4.61", 2000: "4.66" }
      "KLUB, batch 512": { 20: "17.06", 50: "6.48", 200: "3.69", 500: "3.45", 1000: "3.38", 2000: "3.37" }
      "KLUB, batch 288": { 20: "16.09", 50: "5.96", 200: "3.31", 500: "3.10", 1000: "3.08", 2000: "3.06" }

toy: # W1, JSD, Hellinger
  source: "Zhou et al., released results; median of the last 10 evaluations of one run of 400M examples, 200 calls"
  rows:
    toy_atoms:
      Beta KLUB: ["0.0146", "0.0017", "0.045"]
      Beta ELBO: ["0.0624", "0.0125", "0.112"]
      Gaussian: ["0.0121", "0.1958", "0.513"]
    toy_mixture:
      Beta KLUB: ["0.0153", "0.0297", "0.198"]
      Beta ELBO: ["0.0823", "0.1376", "0.438"]
      Gaussian: ["0.0172", "0.2577", "0.580"]

sources: >-
  Quoted rows come from other networks, budgets and protocols, and do not rank against measured ones. Floto is
  "Logistic-Normal Diffusion on the Probability Simplex"; Zhou et al. is "Beta Diffusion"; both papers means those two.
