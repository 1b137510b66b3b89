sources += files('advice.c', 'decoder.c', 'devices.c', 'flow.c', 'image.c', 'ini.c', 'snapshot.c')
