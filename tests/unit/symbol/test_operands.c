/* What instructions do to memory. The bytes are llvm-mc's. */
#include "symbol/unwind/operands.h"
#include "unit.h"

struct row {
	const char *name;
	uint8_t code[CALL_BYTES];
	enum operand_use expected;
};

static const struct row x86_rows[] = {
	{ "mov [rdi], al", { 0x88, 0x07 }, USE_WRITES },
	{ "mov eax, [rdi]", { 0x8b, 0x07 }, USE_READS },
	{ "mov word ptr fs:[r8], 1", { 0x64, 0x66, 0x41, 0xc7, 0x00, 0x01, 0x00 }, USE_WRITES },
	{ "add [rdi], eax", { 0x01, 0x07 }, USE_WRITES },
	{ "cmp [rdi], eax", { 0x39, 0x07 }, USE_READS },
	{ "or qword ptr [rdi], 1", { 0x48, 0x83, 0x0f, 0x01 }, USE_WRITES },
	{ "cmp byte ptr [rdi], 1", { 0x80, 0x3f, 0x01 }, USE_READS },
	{ "neg dword ptr [rdi]", { 0xf7, 0x1f }, USE_WRITES },
	{ "div dword ptr [rdi]", { 0xf7, 0x37 }, USE_READS },
	{ "lock inc dword ptr [rdi]", { 0xf0, 0xff, 0x07 }, USE_WRITES },
	{ "call [rdi]", { 0xff, 0x17 }, USE_UNKNOWN },
	{ "push r12", { 0x41, 0x54 }, USE_WRITES },
	{ "rep stosb", { 0xf3, 0xaa }, USE_WRITES },
	{ "rep movsq", { 0xf3, 0x48, 0xa5 }, USE_COPIES },
	{ "movzx eax, byte ptr [rdi]", { 0x0f, 0xb6, 0x07 }, USE_READS },
	{ "movups [rdi], xmm0", { 0x0f, 0x11, 0x07 }, USE_WRITES },
	{ "movq [rdi], xmm0", { 0x66, 0x0f, 0xd6, 0x07 }, USE_WRITES },
	{ "movq xmm0, [rdi]", { 0xf3, 0x0f, 0x7e, 0x07 }, USE_READS },
	{ "movd [rdi], xmm0", { 0x66, 0x0f, 0x7e, 0x07 }, USE_WRITES },
	{ "vmovq xmm0, [rdi]", { 0xc5, 0xfa, 0x7e, 0x07 }, USE_READS },
	{ "vmovdqu [r8], ymm0", { 0xc4, 0xc1, 0x7e, 0x7f, 0x00 }, USE_WRITES },
	{ "vmovdqu64 [rdi], zmm16", { 0x62, 0xe1, 0xfe, 0x48, 0x7f, 0x07 }, USE_WRITES },
	{ "vmovdqu64 zmm16, [rdi]", { 0x62, 0xe1, 0xfe, 0x48, 0x6f, 0x07 }, USE_READS },
	{ "vextracti128 [rdi], ymm0, 1", { 0xc4, 0xe3, 0x7d, 0x39, 0x07, 0x01 }, USE_WRITES },
	{ "sete [rdi]", { 0x0f, 0x94, 0x07 }, USE_WRITES },
	{ "kmovw k1, [rdi]", { 0xc5, 0xf8, 0x90, 0x0f }, USE_UNKNOWN },
	{ "add [rax], al", { 0x00, 0x00 }, USE_UNKNOWN },
	{ "nothing but prefixes", { 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66 }, USE_UNKNOWN },
};

static const struct row arm64_rows[] = {
	{ "str x1, [x0]", { 0x01, 0x00, 0x00, 0xf9 }, USE_WRITES },
	{ "strb w1, [x0, x2]", { 0x01, 0x68, 0x22, 0x38 }, USE_WRITES },
	{ "ldr w1, [x0], #4", { 0x01, 0x44, 0x40, 0xb8 }, USE_READS },
	{ "ldrsw x1, [x0]", { 0x01, 0x00, 0x80, 0xb9 }, USE_READS },
	{ "str q0, [x0]", { 0x00, 0x00, 0x80, 0x3d }, USE_WRITES },
	{ "ldur q0, [x0, #-16]", { 0x00, 0x00, 0xdf, 0x3c }, USE_READS },
	{ "stp q0, q1, [x0]", { 0x00, 0x04, 0x00, 0xad }, USE_WRITES },
	{ "ldp x1, x2, [x0]", { 0x01, 0x08, 0x40, 0xa9 }, USE_READS },
	{ "st1 {v0.16b}, [x0]", { 0x00, 0x70, 0x00, 0x4c }, USE_WRITES },
	{ "st1b {z0.b}, p0, [x0]", { 0x00, 0xe0, 0x00, 0xe4 }, USE_WRITES },
	{ "dc zva, x0", { 0x20, 0x74, 0x0b, 0xd5 }, USE_WRITES },
	{ "ldadd x1, x2, [x0]", { 0x02, 0x00, 0x21, 0xf8 }, USE_UNKNOWN },
	{ "stxr w1, x2, [x0]", { 0x02, 0x7c, 0x01, 0xc8 }, USE_UNKNOWN },
};

static enum operand_use use_on(const char *arch, bool is_32_bit, const struct row *row)
{
	return operand_use_of(unwind_machine_for(arch, is_32_bit),
			      reader_over(row->code, sizeof(row->code)));
}

static void each_instruction(void **state)
{
	ROWS_EACH(row, x86_rows) {
		assert_row(row->name, use_on("x86_64", false, row), row->expected);
		assert_row(row->name, use_on("x86_64", true, row), USE_UNKNOWN);
	}
	ROWS_EACH(row, arm64_rows)
		assert_row(row->name, use_on("aarch64", false, row), row->expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_instruction) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
