_target_: scripted.Scripted
fault: crash
