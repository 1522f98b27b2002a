//! The GPU engine's values against the CPU engine's.

use hdf_core::{
    Adapters, Backbone, CpuEngine, Engine, FloatLayer, Gpu, InputConvention, Kernel, Picture, Readout, Setting, Tap,
    View, ViewGroup,
};

use crate::support::{Run, Sandbox, cosine, fixture, golden, weights};

#[track_caller]
fn assert_agree(gpu: &[f32], cpu: &[f32]) {
    assert!(cosine(gpu, cpu) > 0.9999, "{}", cosine(gpu, cpu));
    assert!((gpu.iter().sum::<f32>() / cpu.iter().sum::<f32>() - 1.0).abs() < 0.002);
}

#[test]
fn on_flex_it_matches_the_cpu_engine_and_the_golden() {
    let backbone = Backbone::from_bytes(weights::backbone_bytes()).unwrap();
    let picture = Picture::decode(&std::fs::read(fixture("golden/coffee.png")).unwrap()).unwrap();
    let room_for_two_views = 2 * 224 * 224 * 64 * 4;
    let flex = Gpu::flex(room_for_two_views);
    let mut gpu = flex.engine(&backbone, flex.kernels()[0]).unwrap();
    let mut cpu = CpuEngine::new(&backbone);
    for (side, readout) in [(224, Readout::Averages), (75, Readout::Maps)] {
        let views = View::cut(&picture, &ViewGroup::ALL, side);
        let views: Vec<_> = views.values().flatten().step_by(7).collect();
        let (on_gpu, on_cpu) = (gpu.run(&views, readout).unwrap(), cpu.run(&views, readout).unwrap());
        assert_eq!(on_gpu.len(), 3);
        for (on_gpu, on_cpu) in on_gpu.iter().zip(&on_cpu) {
            Tap::ALL.into_iter().for_each(|tap| assert_agree(&on_gpu[tap], &on_cpu[tap]));
        }
        if side == 224 {
            assert!(cosine(&on_gpu[0][Tap::Pool5], &golden(&fixture("golden/coffee.json"), "OW")) >= 0.999);
        }
    }
}

/// The object weights in Caffe's scale. Each gain makes every map larger from its layer on.
fn loud_backbone(gains: &[f32]) -> Backbone {
    let mut layers: Vec<FloatLayer> = weights::caffe_style_layers();
    for (at, gain) in gains.iter().enumerate() {
        layers[at].weights.iter_mut().for_each(|weight| *weight *= gain);
        layers[at..].iter_mut().flat_map(|layer| &mut layer.bias).for_each(|bias| *bias *= gain);
    }
    Backbone::quantise(layers.into_iter().map(Ok), InputConvention::PLACES_CAFFE).unwrap()
}

fn assert_queueing_changes_nothing(gpu: &Gpu, kernel: Kernel, backbone: &Backbone, picture: &Picture) {
    let views = View::cut(picture, &[ViewGroup::Quadrants], 32);
    let [a, b, c] = std::array::from_fn(|at| [&views[&ViewGroup::Quadrants][at]]);
    let mut engine = gpu.engine(backbone, kernel).unwrap();
    let [of_a, of_b, of_c] = [a, b, c].map(|views| engine.run(&views, Readout::Averages).unwrap());
    assert!(of_a != of_b && of_b != of_c);
    [a, b, c, a].iter().for_each(|views| engine.queue(views));
    // In order, passing over one, not in the queue, and for another readout.
    for (views, expected) in [(a, &of_a), (c, &of_c), (b, &of_b)] {
        assert_eq!(&engine.run(&views, Readout::Averages).unwrap(), expected);
    }
    assert_eq!(engine.run(&a, Readout::Maps).unwrap()[0][Tap::Pool3].len(), 4 * 4 * 256);
    // Dropped with a batch still queued.
    drop(engine);
    assert_eq!(gpu.engine(backbone, kernel).unwrap().run(&b, Readout::Averages).unwrap(), of_b);
}

/// `EXPECTED_GPU_KERNELS` lists some that the adapter must offer, so that none goes unchecked unseen.
#[test]
#[ignore = "needs a Vulkan adapter; Mesa's software one will do"]
fn on_an_adapter_every_kernel_matches_the_cpu_engine() {
    let gpu = Gpu::open(Adapters::Any).unwrap().unwrap();
    let names: Vec<_> = gpu.kernels().iter().map(ToString::to_string).collect();
    for expected in std::env::var("EXPECTED_GPU_KERNELS").unwrap_or_default().split_whitespace() {
        assert!(names.iter().any(|name| name == expected), "{names:?}");
    }
    let picture = Picture::decode(&std::fs::read(fixture("golden/coffee.png")).unwrap()).unwrap();
    let check = |backbone: &Backbone, engine: &mut dyn Engine, side, step, readout| {
        let views = View::cut(&picture, &ViewGroup::ALL, side);
        let views: Vec<_> = views.values().flatten().rev().step_by(step).collect();
        if readout == Readout::Averages {
            engine.queue(&views);
        }
        let (on_gpu, on_cpu) =
            (engine.run(&views, readout).unwrap(), CpuEngine::new(backbone).run(&views, readout).unwrap());
        assert_eq!(on_gpu.len(), views.len());
        for (on_gpu, on_cpu) in on_gpu.iter().zip(&on_cpu) {
            Tap::ALL.into_iter().for_each(|tap| assert_agree(&on_gpu[tap], &on_cpu[tap]));
        }
    };
    let backbone = loud_backbone(&[60.0]);
    for (kernel, name) in gpu.kernels().into_iter().zip(names) {
        println!("{name}");
        let mut engine = gpu.engine(&backbone, kernel).unwrap();
        assert_eq!(engine.run(&[], Readout::Averages).unwrap(), []);
        check(&backbone, &mut *engine, 35, 14, Readout::Averages);
        // A software adapter takes a while over each new shape of Burn's kernels.
        if name.starts_with("winograd") || name == "f16-fused" || !gpu.is_software() {
            check(&backbone, &mut *engine, 70, 9, Readout::Maps);
        }
        // Each other tiling once, with a crossover at which this batch uses both of a pair.
        if let Some(kernel) = kernel.variants(Setting::Crossover).get(1) {
            for (at, large) in kernel.variants(Setting::LargeTiling).into_iter().enumerate() {
                let variant = large.variants(Setting::SmallTiling).get(at).copied().unwrap_or(large);
                println!("{variant}");
                check(&backbone, &mut *gpu.engine(&backbone, variant).unwrap(), 35, 14, Readout::Maps);
            }
        }
        if name.starts_with("winograd") || name == "f16-fused" {
            assert_queueing_changes_nothing(&gpu, kernel, &backbone, &picture);
        }
        if name.starts_with("f16") {
            // The first is known to be past f16 from its weights, and the second only from its maps.
            for past_f16 in [loud_backbone(&[1e6]), loud_backbone(&[60.0, 1.0, 5e3])] {
                check(&past_f16, &mut *gpu.engine(&past_f16, kernel).unwrap(), 35, 14, Readout::Averages);
            }
        }
    }
}

#[test]
#[ignore = "needs a Vulkan adapter; Mesa's software one will do"]
fn the_command_line_times_the_kernels_once_and_matches_the_cpu_engine() {
    let sandbox = Sandbox::new();
    let features = "fixtures/golden/coffee.png fixtures/pagoda.jpg --raw --side 35 --streams object --no-cache";
    let [gpu, cpu] = ["gpu", "cpu"].map(|device| sandbox.features(&format!("{features} --device {device}")));
    assert_ne!(gpu, cpu);
    gpu.concat().chunks(256).zip(cpu.concat().chunks(256)).for_each(|(gpu, cpu)| assert_agree(gpu, cpu));

    assert!(sandbox.run("info --json --device gpu").exits(0).json()["kernel"].is_string());
    let again = format!("features {features} --device gpu -o again.npy");
    assert!(!sandbox.run(&again).exits(0).stderr.contains("Timing"));
    Run::of(sandbox.command(&again).env("EDGE_CLI_GPU_KERNEL", "none")).exits(1).notes("winograd-unstaged");

    let info = sandbox.run("info --json --device auto").exits(0).json();
    let only_software =
        info["adapters"].as_array().unwrap().iter().all(|line| line.as_str().unwrap().contains("software"));
    assert_eq!(info["device"] == "cpu", only_software);
    assert_eq!(info["reason"].as_str().unwrap().contains("no hardware adapter"), only_software);
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_adapter_gpu_fails_clearly_and_auto_takes_the_cpu() {
    let sandbox = Sandbox::new();
    let tag_on = |device| {
        let mut command = sandbox.command(&format!("tag fixtures/pagoda.jpg --device {device}"));
        Run::of(command.env("VK_DRIVER_FILES", "none").env("VK_ICD_FILENAMES", "none"))
    };
    tag_on("gpu").exits(1).notes("no GPU adapter was found");
    assert_eq!(tag_on("auto").exits(0).stdout, tag_on("cpu").stdout);
}
