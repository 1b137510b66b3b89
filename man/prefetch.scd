Reads into the page cache the parts of files that a recorded start needed, and
then runs the command, if there is one, untraced. With *-o* it writes those
ranges as a text list instead, which can be shipped with a program and given to
*-i*. A file that has changed or gone is skipped, with a remark.

Record the start with *--every-page*, or the ranges are wider than they need be.

In a list, *file* _PATH_ begins a file's entry, and each *range* _OFFSET_
_LENGTH_ after it is read. Optional *size*, *build-id* and *modified* lines say
what the file must still be. A relative path starts from the list's folder, and
*#* begins a comment.
