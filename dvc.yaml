# Written from params.yaml by `fogline run`. Edit that file, not this one.
stages:
  plan:
    cmd: sh .fogline/stage plan
    always_changed: true
    outs:
    - code/scenes.txt
    - code/prepare.txt
    - code/screen.txt
    - code/source_haze.txt
    - code/depth.txt
    - code/haze.txt
    - code/train.txt
    - code/cyclegan.txt
    - code/translate.txt
    - code/predict.txt
    - code/evaluate.txt
    - code/features.txt
    - code/report.txt
    - code/publish.txt
  scenes:
    cmd: sh .fogline/stage scenes
    deps:
    - code/scenes.txt
    params: [data.scenes, data.split_seed]
    outs:
    - scenes
  prepare-source:
    cmd: sh .fogline/stage prepare source
    deps:
    - code/prepare.txt
    - scenes/clear
    params: [data.source, data.classes, data.ignore, data.holdout, data.holdout_limit, data.size, data.split_seed]
    outs:
    - data/source
    - labels/sets/source.json
    - data/source-test
    - labels/sets/source-test.json
    - labels/classes.json
  prepare-target:
    cmd: sh .fogline/stage prepare target
    deps:
    - code/prepare.txt
    - scenes/fog
    params: [data.target, data.size, data.split_seed]
    outs:
    - data/target
  prepare-fog:
    cmd: sh .fogline/stage prepare fog
    deps:
    - code/prepare.txt
    - scenes/fog-test
    - labels/classes.json
    params: [data.test.fog, data.size, data.split_seed]
    outs:
    - data/fog
    - labels/sets/fog.json
  screen:
    cmd: sh .fogline/stage screen source target
    deps:
    - code/screen.txt
    - data/source
    - data/target
    - data/source-test
    - data/fog
    params: [data.test]
    outs:
    - leaks/source.json
    - leaks/target.json
  source-haze:
    cmd: sh .fogline/stage source_haze
    deps:
    - code/source_haze.txt
    - data/source
    - labels/sets/source.json
    - data/source-test
    params: [depth, source_haze]
    outs:
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
  depth:
    cmd: sh .fogline/stage depth
    deps:
    - code/depth.txt
    - data/source
    - labels/sets/source.json
    params: [depth]
    outs:
    - depth
  haze:
    cmd: sh .fogline/stage haze
    deps:
    - code/haze.txt
    - data/source
    - depth
    params: [seed, haze]
    outs:
    - haze
  train-baseline:
    cmd: sh .fogline/stage train baseline
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - leaks/source.json
    params: [seed, detector, train, methods.baseline, augmentation.base]
    outs:
    - models/baseline
    - runs/baseline.json
    - runs/baseline.csv
  train-synt:
    cmd: sh .fogline/stage train synt
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - leaks/source.json
    - depth
    - haze
    params: [seed, detector, train, methods.synt, augmentation.base, haze]
    outs:
    - models/synt
    - runs/synt.json
    - runs/synt.csv
  cyclegan:
    cmd: sh .fogline/stage cyclegan
    deps:
    - code/cyclegan.txt
    - data/source
    - leaks/source.json
    - data/target
    - leaks/target.json
    params: [seed, cyclegan]
    outs:
    - translation/cyclegan.safetensors
    - runs/cyclegan.json
  translate:
    cmd: sh .fogline/stage translate
    deps:
    - code/translate.txt
    - data/source
    - translation/cyclegan.safetensors
    outs:
    - data/translated
    - translation/weights.json
  adapt-stage1:
    cmd: sh .fogline/stage train stage1
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - leaks/source.json
    - data/translated
    - models/baseline
    params: [seed, detector, train, methods.stage1, augmentation.base, adapt]
    outs:
    - models/stage1
    - runs/stage1.json
    - runs/stage1.csv
  adapt-progressive:
    cmd: sh .fogline/stage train progressive
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - data/translated
    - leaks/source.json
    - data/target
    - leaks/target.json
    - models/stage1
    - translation/weights.json
    params: [seed, detector, train, methods.progressive, augmentation.base, adapt]
    outs:
    - models/progressive
    - runs/progressive.json
    - runs/progressive.csv
  train-burn-in:
    cmd: sh .fogline/stage train burn-in
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - leaks/source.json
    - depth
    params: [seed, detector, train, methods.burn-in, augmentation.strong, weather]
    outs:
    - models/burn-in
    - runs/burn-in.json
    - runs/burn-in.csv
  adapt-fogline:
    cmd: sh .fogline/stage train fogline
    deps:
    - code/train.txt
    - data/source
    - labels/sets/source.json
    - leaks/source.json
    - data/target
    - leaks/target.json
    - models/burn-in
    - depth
    params: [seed, detector, train, methods.fogline, augmentation.strong, weather, teacher]
    outs:
    - models/fogline
    - runs/fogline.json
    - runs/fogline.csv
  predict-baseline:
    cmd: sh .fogline/stage predict baseline
    deps:
    - code/predict.txt
    - models/baseline
    - data/source-test
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
    - data/fog
    outs:
    - predictions/baseline
  predict-synt:
    cmd: sh .fogline/stage predict synt
    deps:
    - code/predict.txt
    - models/synt
    - data/source-test
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
    - data/fog
    outs:
    - predictions/synt
  predict-progressive:
    cmd: sh .fogline/stage predict progressive
    deps:
    - code/predict.txt
    - models/progressive
    - data/source-test
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
    - data/fog
    outs:
    - predictions/progressive
  predict-fogline:
    cmd: sh .fogline/stage predict fogline
    deps:
    - code/predict.txt
    - models/fogline
    - data/source-test
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
    - data/fog
    outs:
    - predictions/fogline
  evaluate:
    cmd: sh .fogline/stage evaluate
    deps:
    - code/evaluate.txt
    - data/source-test
    - data/source-haze
    - data/visibility-50
    - data/visibility-100
    - data/visibility-200
    - data/fog
    - labels/sets/source-test.json
    - labels/sets/fog.json
    - labels/classes.json
    - predictions/baseline
    - predictions/synt
    - predictions/progressive
    - predictions/fogline
    params: [compare, repeats, evaluate, data.val, data.test, data.size]
    outs:
    - evaluation/comparison.json
    metrics:
    - reports/metrics.json:
        cache: false
  features:
    cmd: sh .fogline/stage features baseline progressive source translated target
    deps:
    - code/features.txt
    - models/baseline
    - models/progressive
    - data/source
    - data/translated
    - data/target
    outs:
    - evaluation/features.json
  report:
    cmd: sh .fogline/stage report
    deps:
    - code/report.txt
    - data/fog
    - data/source
    - data/source-haze
    - data/source-test
    - data/target
    - data/translated
    - data/visibility-100
    - data/visibility-200
    - data/visibility-50
    - depth
    - evaluation/comparison.json
    - evaluation/features.json
    - labels/classes.json
    - labels/sets/fog.json
    - labels/sets/source-test.json
    - labels/sets/source.json
    - leaks/source.json
    - leaks/target.json
    - predictions/baseline
    - predictions/fogline
    - predictions/progressive
    - predictions/synt
    - translation/weights.json
    params: [compare, methods, detector, train, depth, haze, labeller, report, data.scenes]
    outs:
    - reports/index.html
    - reports/pictures
  publish:
    cmd: sh .fogline/stage publish
    deps:
    - code/publish.txt
    - evaluation/comparison.json
    - reports/index.html
    - reports/pictures
    - models/baseline
    - runs/baseline.json
    - runs/baseline.csv
    - models/synt
    - runs/synt.json
    - runs/synt.csv
    - translation/cyclegan.safetensors
    - runs/cyclegan.json
    - models/stage1
    - runs/stage1.json
    - runs/stage1.csv
    - models/progressive
    - runs/progressive.json
    - runs/progressive.csv
    - models/burn-in
    - runs/burn-in.json
    - runs/burn-in.csv
    - models/fogline
    - runs/fogline.json
    - runs/fogline.csv
    params: [mlflow]
plots:
- loss:
    x: step
    y:
      runs/baseline.csv: loss
      runs/synt.csv: loss
      runs/stage1.csv: loss
      runs/progressive.csv: loss
      runs/burn-in.csv: loss
      runs/fogline.csv: loss
