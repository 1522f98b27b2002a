//! The GPU engine's values against the CPU engine's.

use hdf_core::{Backbone, CpuEngine, Engine, Gpu, GpuEngine, Picture, Readout, Tap, View, ViewGroup};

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
    let mut gpu = GpuEngine::new(&backbone, &Gpu::flex(room_for_two_views)).unwrap();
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

#[test]
#[ignore = "needs a Vulkan adapter; Mesa's software one will do"]
fn on_an_adapter_it_matches_the_cpu_engine() {
    let sandbox = Sandbox::new();
    let features = "fixtures/golden/coffee.png fixtures/pagoda.jpg --raw --side 35 --streams object --no-cache";
    let [gpu, cpu] = ["gpu", "cpu"].map(|device| sandbox.features(&format!("{features} --device {device}")));
    assert_ne!(gpu, cpu);
    gpu.concat().chunks(256).zip(cpu.concat().chunks(256)).for_each(|(gpu, cpu)| assert_agree(gpu, cpu));

    let info = sandbox.run("info --json --device auto").exits(0).json();
    let only_software =
        info["adapters"].as_array().unwrap().iter().all(|line| line.as_str().unwrap().contains("software"));
    assert_eq!(info["device"] == "cpu", only_software);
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
