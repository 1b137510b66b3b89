/*
 * The small build has no unwind tables of its own, and cancels no thread, so nothing can use those
 * of libc and zstd.
 */
SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table) } } INSERT AFTER .text;
