Reads into the page cache the parts of files that a recorded start needed, and
then runs the command, if there is one, untraced. With *-o* it writes those
ranges as a text list instead, which can be shipped with a program and given to
*-i*. A file that has changed or gone is skipped, with a remark.
