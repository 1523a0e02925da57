"""Traces recorded on a GPU, through the real collector and viewer. They are also samples of formats 1 and 2."""

import shutil

from gpu.scenes.directives import OFFLOADED
from gpu.scenes.libraries import (
    COMPILED_IN,
    GRAPH_LAYERS,
    HALO,
    JAX_WAITS,
    OWN_WAITS,
    QUANTIZED_OPTIMIZER,
    WARP,
    halo_mismatches,
    own_wait_mismatches,
)
from gpu.scenes.matching import mismatches
from gpu.scenes.programs import IN_CALLEE, OVERRUN, SCENES, WAYS
from gpu.scenes.workloads import (
    AUTOTUNED,
    BAD_ARGUMENTS,
    BAD_LABEL,
    COMPILED_HOST_CODE,
    COMPILED_INDEX,
    COPIED_KERNEL,
    FREED_INPUTS,
    FREED_OPERAND,
    GENERATED_KERNELS,
    IGNORED_STREAM,
    INDEXING_STREAMS,
    LAUNCHERS,
    MISTAKES,
    OPTIONAL_NULL,
    PREFETCH,
    PRIVATE_STREAM,
    PYCUDA,
    RACED_INDICES,
    REPLACED_WEIGHT,
    RESIZED_STORAGE,
    REUSED_TENSOR,
    TIMED,
    WAITING,
    bad_index,
    operation_mismatches,
    timed_mismatches,
)

from support import paths
from support.case import Case

RECORDED = paths.SOURCE / "tests/recorded"


class RecordedTest(Case):
    def assert_ways(self, name, ways):
        for way, expected in ways.items():
            with self.subTest(name, way=way):
                self.assertFalse(mismatches(expected, self.report(RECORDED / f"{name}_{way}")))

    def test_scenes(self):
        for name, scene in SCENES.items():
            if scene.recorded:
                with self.subTest(name):
                    self.assertFalse(mismatches(scene.findings, self.report(RECORDED / name)))

    def test_demo(self):
        expected = [
            {"kind": "device-fault", "at": "sample<<<", "exact": True, "related": {"seen-at": "cudaMemcpy"}},
            {"kind": "leak", "at": "cudaStreamCreate", "count": 1},
            {"kind": "hidden-sync", "at": "cudaFree(scratch)", "count": 10, "related": {"waited-for": "diffuse<<<"}},
        ]
        self.assertFalse(mismatches(expected, self.report(RECORDED / "demo")))

    def test_pytorch_training(self):
        report = self.report(RECORDED / "training")
        self.assertEqual((report["complete"], report["processes"][0]["launches"]), (True, 1408))
        self.assertNotIn("error", [finding["severity"] for finding in report["findings"]])
        (item,) = [f for f in report["findings"] if f["kind"] == "hidden-sync" and ".item()" in f["message"]]
        self.assertIn("loss.item()", item["site"]["source"])
        self.assertRegex(item["ranges"][0], r"^step \d$")

    def test_a_pytorch_prefetcher_without_record_stream(self):
        self.assertFalse(mismatches(PREFETCH, self.report(RECORDED / "prefetch")))

    def test_a_dropouts_scale_whose_padding_makes_it_an_address_in_another_streams_tensor(self):
        findings = self.report(RECORDED / "padding")["findings"]
        self.assertEqual([f["severity"] for f in findings if f["kind"] == "stream-race"], ["note", "note"])

    def test_a_pytorch_assertion_in_a_graph(self):
        self.assertFalse(mismatches(BAD_LABEL, self.report(RECORDED / "bad_label")))

    def test_one_that_names_no_kernel(self):
        self.assertFalse(mismatches(bad_index("index"), self.report(RECORDED / "bad_index")))

    def test_a_triton_assertion_whose_source_is_gone(self):
        self.assertFalse(mismatches(COMPILED_INDEX, self.report(RECORDED / "compiled_index")))

    def test_bad_arguments_of_kernels_without_a_signature(self):
        self.assert_ways("arguments", BAD_ARGUMENTS)

    def test_a_kernel_is_the_users_own_through_each_launcher(self):
        for way, expected in LAUNCHERS.items():
            with self.subTest(way):
                self.assertFalse(mismatches(expected, self.report(RECORDED / "_".join(["launcher", *way]))))

    def test_a_packages_kernel_under_torch_compile_can_be_claimed(self):
        expected = {"kind": "device-fault", "at": "# asserts", "related": {"neighbour": "@torch.compile"}}
        report = self.report(RECORDED / "launcher_package_overrun", "--own", "fused.py")
        self.assertFalse(mismatches([expected], report))

    def test_a_fault_says_whether_an_autotuner_was_trying_the_kernel(self):
        self.assert_ways("autotuned", AUTOTUNED)

    def test_the_device_line_of_a_kernel_that_inductor_copied_is_the_users(self):
        self.assert_ways("copied", COPIED_KERNEL)

    def test_only_a_kernel_with_a_source_is_to_be_built_with_lines(self):
        self.assert_ways("generated_kernels", GENERATED_KERNELS)

    def test_host_code_that_inductor_generated_is_installed_code(self):
        self.assert_ways("compiled_host_code", COMPILED_HOST_CODE)

    def test_a_fault_names_the_race_that_spoiled_its_indices(self):
        self.assert_ways("raced_indices", RACED_INDICES)

    def test_each_indexing_operation_shows_its_races_and_no_others(self):
        self.assert_ways("indexing_streams", INDEXING_STREAMS)

    def test_a_race_on_an_operators_own_stream_has_a_cure_within_reach(self):
        self.assert_ways("private_stream", PRIVATE_STREAM)

    def test_a_race_in_an_operator_that_ignores_the_current_stream_has_a_cure_within_reach(self):
        self.assertFalse(mismatches(IGNORED_STREAM, self.report(RECORDED / "ignored_stream")))

    def test_pycuda(self):
        self.assert_ways("pycuda", PYCUDA)

    def test_openmp_and_openacc(self):
        for name, (_, _, ways) in OFFLOADED.items():
            self.assert_ways(name, ways)

    def test_the_site_is_not_in_a_library_that_is_compiled_in(self):
        for name, (_, _, ways) in COMPILED_IN.items():
            self.assert_ways(name, ways)

    def test_own_claims_a_library_that_is_compiled_in(self):
        finding = self.report(RECORDED / "kokkos_overrun", "--own", "Kokkos_")["findings"][0]
        self.assertTrue(finding["site"]["file"].endswith("/Kokkos_Cuda_KernelLaunch.hpp"), finding["site"])

    def test_a_packages_own_waits_and_memory_are_notes(self):
        for name in OWN_WAITS:
            with self.subTest(name):
                self.assertFalse(own_wait_mismatches(self.report(RECORDED / f"own_waits_{name}")))

    def test_a_cuda_aware_mpi(self):
        for way in HALO:
            with self.subTest(way):
                self.assertFalse(halo_mismatches(way, self.report(RECORDED / f"halo_{way}")))

    def test_warp(self):
        self.assert_ways("warp", WARP)

    def test_the_site_is_not_in_a_generated_file(self):
        self.assert_ways("graph_layers", GRAPH_LAYERS)

    def test_waits_inside_xla_are_named_with_their_cures(self):
        self.assert_ways("jax_waits", JAX_WAITS)

    def test_a_librarys_device_sync_is_no_read(self):
        self.assertFalse(mismatches(QUANTIZED_OPTIMIZER, self.report(RECORDED / "quantized_optimizer")))

    def test_each_operation_that_waits_is_named_with_its_cure(self):
        for name in WAITING:
            with self.subTest(name):
                self.assertFalse(operation_mismatches(name, self.report(RECORDED / name)))

    def test_everyday_mistakes_get_their_own_cure(self):
        self.assert_ways("mistake", MISTAKES)

    def test_waits_that_belong_to_the_job_are_no_warnings(self):
        for way in TIMED:
            with self.subTest(way):
                self.assertFalse(timed_mismatches(way, self.report(RECORDED / f"timed_{way}")))

    def test_a_tensor_without_memory_beside_an_optional_bias(self):
        self.assertFalse(mismatches(RESIZED_STORAGE, self.report(RECORDED / "resized_storage")))

    def test_a_replay_after_its_input_was_freed(self):
        self.assert_ways("freed", FREED_INPUTS)

    def test_a_replay_after_its_weight_has_made_way_for_a_smaller_one(self):
        self.assertFalse(mismatches(REPLACED_WEIGHT, self.report(RECORDED / "replaced_weight")))

    def test_a_null_argument_leads_only_if_it_was_never_harmless(self):
        self.assert_ways("null", OPTIONAL_NULL)

    def test_an_excused_wait_does_not_hide_an_unproven_one_at_its_line(self):
        report = self.report(RECORDED / "loading_line")
        (wait,) = [f for f in report["findings"] if f.get("cause") == "first-launch"]
        self.assertEqual((wait["severity"], wait["count"], report["complete"]), ("note", 1, False))

    def test_a_replay_after_a_matrix_products_operand_was_freed(self):
        self.assertFalse(mismatches(FREED_OPERAND, self.report(RECORDED / "freed_operand")))

    def test_an_overrun_of_a_tensor_whose_place_was_reused(self):
        self.assertFalse(mismatches(REUSED_TENSOR, self.report(RECORDED / "reused_tensor")))

    def test_an_overrun_of_a_device_array_is_not_put_down_to_an_argument_alone(self):
        self.assertFalse(mismatches(OVERRUN, self.report(RECORDED / "variable_overrun")))

    def test_a_bystander_with_a_nearer_buffer_or_a_reductions_output_is_only_an_equal(self):
        expected = [{"kind": "device-fault", "tied": "// blame", "says": ["an equal's buffer fits as well"]}]
        for name in ("small_buffers", "reduction_beside"):
            with self.subTest(name):
                self.assertFalse(mismatches(expected, self.report(RECORDED / name)))

    def test_a_fault_is_not_put_down_to_a_bystander(self):
        for name, ways in WAYS.items():
            self.assert_ways(name, ways)

    def test_a_device_function_with_code_of_its_own_has_its_line_and_its_callers(self):
        self.assert_ways("callee", IN_CALLEE)

    def test_a_kernel_that_launches_a_graph_is_the_equal_of_one_that_was_given_the_buffer(self):
        expected = [{"kind": "device-fault", "tied": "// blame", "says": ["from the GPU", "these 2 apart"]}]
        self.assertFalse(mismatches(expected, self.report(RECORDED / "launched_graph")))

    def test_a_marker_behind_that_kernel_does_not_clear_it(self):
        expected = [{"kind": "device-fault", "exact": False, "tied": "// blame", "says": ["these 2 apart"]}]
        self.assertFalse(mismatches(expected, self.report(RECORDED / "launched_past_marker")))

    def test_a_gate_on_faults_fails_on_one_that_has_the_kind_of_its_cause(self):
        for name, status in (("launch_after_free", 86), ("freed_weight", 86), ("free_on_other_stream", 0)):
            with self.subTest(name):
                self.culprit("report", RECORDED / name, "--fail-on", "device-fault", status=status)

    def test_several_traces_make_one_report(self):
        shutil.copytree(RECORDED / "demo", self.trace)
        report = self.report(RECORDED / "demo", self.trace)
        self.assertEqual(
            [
                (f["count"], len(f["processes"]))
                for f in report["findings"]
                if f["kind"] == "leak" and f["severity"] == "error"
            ],
            [(2, 2)],
        )

    def test_a_merged_finding_is_worded_from_its_sums(self):
        shutil.copytree(RECORDED / "demo", self.trace)
        loud = [f for f in self.report(RECORDED / "demo", self.trace)["findings"] if f["severity"] != "note"]
        messages = {finding["kind"]: finding["message"] for finding in loud}
        self.assertEqual(messages["leak"], "2 streams from cudaStreamCreate never released")
        self.assertIn("wait 20 times, for 41", messages["hidden-sync"])
