sources += files('causes.c', 'classifier.c', 'joint_waits.c', 'kinds.c', 'old_pages.c', 'private_bytes.c', 'releases.c', 'unseen_moves.c')
