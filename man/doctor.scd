With no input, tries each kernel feature that pgflt can use, as this user, and
says what is lost for lack of each and which command fixes it. With *-i*, it
describes a saved trace.
