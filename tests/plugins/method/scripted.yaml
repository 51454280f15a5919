_target_: scripted.Scripted
fault: null
