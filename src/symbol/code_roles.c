#include "symbol/code_roles.h"

#include "base/text.h"
#include "symbol/function_name.h"
#include "symbol/names.h"
#include "trace/allocation_event.h"

static bool is_named(const struct trace *trace, object_id object, const char *patterns)
{
	return text_matches_any(
		patterns, trace_string(trace, catalog_object(&trace->catalog, object)->name) ?: "");
}

bool object_is_loader(const struct trace *trace, object_id object)
{
	return is_named(trace, object, "ld-*.so*,ld.so*,ld64.so*");
}

bool object_is_runtime(const struct trace *trace, object_id object)
{
	return catalog_object(&trace->catalog, object)->type == OBJECT_VDSO ||
	       object_is_loader(trace, object) ||
	       is_named(trace, object,
			"libc.so*,libc-2.*,libm.so*,libm-2.*,libpthread[.-]*,libdl[.-]*,librt[.-]*,"
			"libgcc_s.so*,libstdc++.so*,libc++.so*,libc++abi.so*,"
			"memfd:" ALLOCATION_HELPER);
}

bool site_is_glue(struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);
	const char *function = trace_string(trace, name.function);

	if (function)
		return text_matches_any(
			"_start,_init,_fini,frame_dummy,__do_global_dtors_aux,"
			"register_tm_clones,deregister_tm_clones,__libc_csu_*,*@plt",
			function);

	const struct layout *layout =
		names_layout(trace->names, catalog_site(&trace->catalog, site)->object);
	const struct section *section = layout ? layout_section(layout, name.address) : NULL;

	return section && text_matches_any(".plt*,.iplt,.init,.fini",
					   trace_string(trace, section->name) ?: "");
}

bool object_is_interpreter(const struct trace *trace, object_id object)
{
	const char *path = trace_string(trace, catalog_object(&trace->catalog, object)->path) ?: "";

	return strstr(path, "/lib-dynload/") ||
	       is_named(trace, object,
			"python,python[23],python[23].[0-9]*,libpython[23]*,pypy*,libpypy*,"
			"java,libjvm.so,libjava.so,libjli.so,libjimage.so,libzip.so,libnio.so,"
			"libnet.so,node,nodejs,libnode.so*,libv8*,ruby,ruby[0-9].*,libruby*,"
			"perl,perl5.*,libperl.so*,libcoreclr.so,libclrjit.so,beam.smp,"
			"libluajit*,luajit*,lua5.[0-9],liblua5*");
}

bool object_is_platform(const struct trace *trace, object_id object)
{
	return object_is_runtime(trace, object) || object_is_interpreter(trace, object) ||
	       is_named(trace, object,
			"libc.musl-*,libnss_*,libresolv[.-]*,libmvec[.-]*,libatomic.so*,"
			"libunwind.so*,libgomp[.-]*,libomp.so*,libiomp5.so*,libgfortran[.-]*,"
			"libgnat-*,libgo.so*,libstd-*.so,"
			"lib[ahlt]*san.so*,libubsan.so*,libclang_rt.*,"
			"libjemalloc*,libtcmalloc*,libmimalloc*,libtbbmalloc*,libsnmalloc*,"
			"libhardened_malloc*,libc_malloc_debug*");
}

/* Headers and sources of the C, C++ and Rust libraries, and compilers' own headers. */
static const char runtime_sources[] =
	"*/include/c++/*,*/include/*/c++/*,*/libstdc++-v3/*,*/usr/include/bits/*,"
	"*/usr/include/*-linux-*/bits/*,*/usr/include/fortify/*,*/usr/include/std*.h,"
	"*/lib/gcc*/include/*intrin.h,*/lib/gcc*/include/arm_*.h,*/lib/clang/*/include/*,"
	"/rustc/*,/rust/deps/*,*/lib/rustlib/src/*,/usr/src/rustc-*,"
	"*/*jemalloc-sys-*,*/*jemallocator-*,*/libmimalloc-sys-*,*/mimalloc-[0-9]*,*/deps/jemalloc/"
	"*";

static const char allocator_functions[] =
	"malloc,calloc,realloc,reallocarray,free,memalign,posix_memalign,aligned_alloc,valloc,"
	"pvalloc,"
	"mallocx,rallocx,xallocx,dallocx,sdallocx,operator new*,operator delete*,"
	"je_*,_rjem_*,tcmalloc::*,TCMalloc_*,tc_malloc*,tc_calloc,tc_realloc,tc_new*,tc_*memalign,"
	"_mi_*,mi_*alloc*,mi_free*,mi_new*,mi_page_*,mi_segment*,mi_heap_*,mi_arena_*,mi_os_*,"
	"__interceptor_*,___interceptor_*,__[amtl]san[_:]*,__sanitizer[_:]*";

static const char library_functions[] =
	"std::*,__gnu_cxx::*,__cxxabiv1::*,__cxa_*,__gxx_*,_Unwind_*,"
	"core::*,alloc::*,hashbrown::*,__rust_*,__rdl_*,__rg_*,__rustc::*";

/* Go's standard packages, by the first part of their paths. */
static const char go_packages[] =
	"runtime,internal,vendor,archive,bufio,bytes,compress,container,context,crypto,database,"
	"debug,encoding,errors,flag,fmt,go,hash,html,image,index,io,iter,log,maps,math,mime,net,os,"
	"path,reflect,regexp,slices,sort,strconv,strings,sync,syscall,text,time,unicode,unique";

/* Names that the JVM, V8 and CPython give to their own generated code and standard libraries. */
static const char generated_by_runtime[] =
	"Interpreter,StubRoutines*,*Blob,* stub,*_stub,*adapters*,?table chunks,"
	"java.*,* java.*.*(*,jdk.*,* jdk.*.*(*,sun.*,* sun.*.*(*,Ljava/*,Ljdk/*,Lsun/*,"
	"Builtin:*,BytecodeHandler:*,Stub:*,Handler:*,RegExp*:*,* node:*,"
	"py::*:<frozen *";

/* What a static program holds of libc. The rest of libc's names begin with an underscore. */
static const char libc_functions[] =
	"mem[cs][pehm][ytrp],memmove,mempcpy,memrchr,str*cpy,stp*cpy,str*cat,str*len,str*cmp,"
	"strdup,"
	"strndup,str*chr,strstr,bzero,*printf,f*puts,puts,f*putc,putchar,fread,fwrite,fgets,fopen,"
	"fopen64,fclose,fflush,getline,getdelim,qsort,qsort_r,msort_with_tmp*,read,write,pread*,"
	"pwrite*,readv,writev,recv,recvfrom,recvmsg,mmap,mmap64,munmap,mremap,madvise,mlock,"
	"mlockall,"
	"brk,sbrk,syscall,fork,vfork,clone,clone3,execl,execl[ep],execv,execv[ep],exit,pthread_*,"
	"start_thread,sysmalloc*,systrim*,tcache_*,ptmalloc_init*,arena_get2*,alloc_new_heap*,"
	"malloc_consolidate,mremap_chunk,munmap_chunk*,unlink_chunk*,alloc_slot,alloc_group";

static bool has_section(const struct trace *trace, const struct layout *layout, const char *names)
{
	VECTOR_EACH(section, &layout->sections)
		if (text_matches_any(names, trace_string(trace, section->name) ?: ""))
			return true;
	return false;
}

/* A template's name may begin with its return type, and a Rust method's with "<Type as Trait>". */
static const char *qualified_name(const char *function)
{
	const char *start = function, *end = function + function_name_plain(function);
	int depth = 0;

	if (*function == '<') {
		const char *trait = strstr(function, " as ");

		start += strspn(start, "<&*[(");
		start += text_starts(start, "mut ") ? strlen("mut ") : 0;
		/* For a type such as T or u8, the trait tells whose it is. */
		return trait && !memchr(start, ':', (size_t)MAX(trait - start, 0))
			       ? trait + strlen(" as ")
			       : start;
	}
	for (const char *at = function; at < end && !text_starts(at, "operator"); at++) {
		depth += (*at == '<' || *at == '(' || *at == '{') -
			 (*at == '>' || *at == ')' || *at == '}');
		if (*at == ' ' && !depth && !text_starts(at, " const::"))
			start = at + 1;
	}
	return start;
}

static bool is_go_library(const char *function)
{
	size_t length = strcspn(function, "./");
	const char *slash = strchr(function, '/');
	AUTO_FREE char *package = string_format("%.*s", (int)length, function);

	/* A path such as go.uber.org/zap begins with a host. A type argument may hold a path too.
	 */
	return text_matches_any(go_packages, package) &&
	       (!slash || slash == function + length ||
		memchr(function, '[', (size_t)(slash - function)));
}

bool site_maps_arenas(struct trace *trace, site_id site)
{
	const char *function = trace_string(trace, names_code(trace->names, site).function) ?: "";

	return text_matches_any(allocator_functions, function) ||
	       text_matches_any(
		       "*je_pages_*,pages_map,pages_map.*,os_pages_map*,*extent_alloc_mmap*,"
		       "mi_unix_mmap*,*__rust_*alloc*,*GlobalAlloc>::*alloc*,x_cgo_mmap",
		       function);
}

bool code_is_runtime(struct trace *trace, object_id object, const char *function,
		     const char *source_path)
{
	if (source_path && text_matches_any(runtime_sources, source_path))
		return true;
	if (!function)
		return false;
	if (catalog_object(&trace->catalog, object)->type == OBJECT_JIT)
		return text_matches_any(generated_by_runtime, function) ||
		       (text_matches_any("py::*/lib*/python3.*", function) &&
			!strstr(function, "-packages/"));

	const char *name = qualified_name(function);
	AUTO_FREE char *plain = string_format("%.*s", (int)function_name_plain(name), name);
	const struct layout *layout = names_layout(trace->names, object);

	if (text_matches_any(allocator_functions, plain) ||
	    text_matches_any(library_functions, plain))
		return true;
	if (!layout || !layout->sections.count)
		return false;
	if (has_section(trace, layout, ".go.buildinfo") && strchr(function, '.'))
		return is_go_library(function);
	/* Only a static program holds libc, and libc as it is shipped has no lines. */
	return !source_path && !has_section(trace, layout, ".interp,.gnu.version_r") &&
	       ((*plain == '_' && !strstr(plain, "_MOD_") && !text_starts(plain, "_Z")) ||
		text_matches_any(libc_functions, plain));
}
